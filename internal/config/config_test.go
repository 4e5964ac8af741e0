package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/report"
)

const header = "apiVersion: kubedry/v1\nkind: Config\n"

func TestParse(t *testing.T) {
	rules, accepted, err := Parse([]byte(header + `
assume: {images: [{match: a, missing: true}]}
accept: [{code: Outage, object: shop/web, reason: " planned "}, {code: Latent, reason: known}]`))
	want := []report.Allowance{{Code: report.Outage, Path: "shop/web", Because: "planned"}, {Code: report.Latent, Because: "known"}}
	if err != nil || !slices.Equal(accepted, want) || !rules.Images[0].Missing {
		t.Errorf("got %+v, %+v, %v", rules, accepted, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		header + "accept: [{code: Outage, reason: ' '}]":              "accept[0]: reason is required",
		header + "accept: [{code: Outrage, reason: a}]":               "not a finding code",
		header + "accept: [{code: Outage, object: a/b/c, reason: a}]": "NAMESPACE/NAME",
		header + "x: 1": `unknown field "x"`,
		header + "assume: {images: [{match: ''}]}": "images[0]: match is required",
		header + "---\n" + header:                  "one document",
		"":                                         "want apiVersion",
	} {
		if _, _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestFindStaysInItsRepository(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{Name, "loose/deep/x", "bare/.git", "bare/deep/x", "repo/.git", "repo/" + Name, "repo/deep/x", "repo/own/" + Name, "repo/own/deep/x"} {
		name = filepath.Join(root, name)
		if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, nil, 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	for dir, want := range map[string]string{".": Name, "loose/deep": "", "bare/deep": "", "repo/deep": "repo/" + Name, "repo/own/deep": "repo/own/" + Name} {
		if got := strings.TrimPrefix(Find(filepath.Join(root, dir)), root+"/"); got != want {
			t.Errorf("from %s: got %q, want %q", dir, got, want)
		}
	}
}
