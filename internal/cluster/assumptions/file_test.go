package assumptions

import (
	"strings"
	"testing"
)

const header = "apiVersion: kubedry/v1\nkind: Assumptions\n"

func TestValuesThatCannotBeDecodedNameTheirField(t *testing.T) {
	for text, want := range map[string]string{
		"images: [{match: a}, {match: b, startup: soon}]": "images[1].startup: time: invalid duration",
		"profiles: [{programs: [{memory: 1GB}]}]":         "profiles[0].programs[0].memory: quantities must",
		"profiles: [{tags: [a, 1.10]}]":                   "profiles[0].tags[1]: want a string",
		"profiles: [{command: /api}]":                     "profiles[0].command: want a list, found string",
		"profiles: [{user: [a]}]":                         "profiles[0].user: want a string",
		"profiles: [{prots: [1]}]":                        `profiles[0].prots: unknown field "prots"`,
	} {
		if _, err := Parse([]byte(header + text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestBadFilesSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		"kind: Deployment":                                             "kind Assumptions",
		header + "images: [{missing: true}]":                           "images[0]: match is required",
		header + "images: [{match: '['}]":                              "syntax error",
		header + "images: [{match: a, startup: soon}]":                 `"soon"`,
		header + "images: [{match: a, startup: -1s}]":                  "negative",
		header + "images: [{match: a, exit: {code: 300}}]":             "300",
		header + "calls: [{from: a/b, to: 'db:99999'}]":                `calls[0]: to "db:99999" is not HOST`,
		header + "calls: [{from: a/b, to: 'http://db'}]":               "is not HOST or HOST:PORT",
		header + "calls: [{from: web, to: db}]":                        "write NAMESPACE/web",
		header + "images: [{match: a, creates: [{kind: Pod}]}]":        "creates[0]: kind is Secret or ConfigMap",
		header + "images: [{match: a, creates: [{kind: Secret}]}]":     `name "" is not valid`,
		header + "profiles: [{names: [a], like: b}]":                   "profiles[0].like",
		header + "calls: [{to: db}]":                                   "from is required",
		header + "image: []":                                           `unknown field "image"`,
		header + "nodes: [{match: a, allowedUnsafeSysctls: [vm.foo]}]": "not known to be namespaced",
		header + "---\n" + header:                                      "one document",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
