package assumptions

import (
	"strings"
	"testing"
)

const header = "apiVersion: kubedry/v1\nkind: Assumptions\n"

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
