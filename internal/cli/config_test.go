package cli

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/report"
)

const configHeader = "apiVersion: kubedry/v1\nkind: Config\n"

func TestParseConfig(t *testing.T) {
	rules, accepted, err := parseConfig([]byte(configHeader + `
assume: {images: [{match: a, missing: true}]}
accept: [{code: Outage, object: shop/web, reason: " planned "}, {code: Latent, reason: known}]`))
	want := []report.Allowance{
		{Code: report.Outage, Path: "shop/web", Because: "planned"},
		{Code: report.Latent, Because: "known"},
	}
	if err != nil || !slices.Equal(accepted, want) || !rules.Images[0].Missing {
		t.Errorf("got %+v, %+v, %v", rules, accepted, err)
	}
}

func TestMistakesInAConfigAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		configHeader + "accept: [{code: Outage, reason: ' '}]":              "accept[0]: reason is required",
		configHeader + "accept: [{code: Outrage, reason: a}]":               "not a finding code",
		configHeader + "accept: [{code: Outage, object: a/b/c, reason: a}]": "NAMESPACE/NAME",
		configHeader + "x: 1":                            `unknown field "x"`,
		configHeader + "assume: {images: [{match: ''}]}": "images[0]: match is required",
		configHeader + "---\n" + configHeader:            "one document",
		"":                                               "want apiVersion",
	} {
		if _, _, err := parseConfig([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestFindConfigStaysInItsRepository(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{
		configName, "loose/deep/x", "bare/.git", "bare/deep/x",
		"repo/.git", "repo/" + configName, "repo/deep/x", "repo/own/" + configName, "repo/own/deep/x",
	} {
		writeFile(t, filepath.Join(root, name), "")
	}
	for dir, want := range map[string]string{
		".":             configName,
		"loose/deep":    "",
		"bare/deep":     "",
		"repo/deep":     "repo/" + configName,
		"repo/own/deep": "repo/own/" + configName,
	} {
		if got := strings.TrimPrefix(findConfig(filepath.Join(root, dir)), root+"/"); got != want {
			t.Errorf("from %s: got %q, want %q", dir, got, want)
		}
	}
}
