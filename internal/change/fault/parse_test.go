package fault

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func example(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("../../../examples/fault.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestParseNamesTheField(t *testing.T) {
	for _, c := range []struct{ old, with, want string }{
		{"kind: Fault", "kind: Pod", "kind: want Fault"},
		{"area: workload", "area: disk", "area: want one of"},
		{"symptom:", "symptoms:", `unknown field "symptoms"`},
		{"drill: app=web", "dril: app=web", `unknown field "find[0].dril"`},
		{"drill: app=web", "selector: 'a b'", "find[0].selector:"},
		{"drill: app=web", "as: other", "one entry must be the target"},
		{"- patch:", "- delete: true\n  patch:", "inject[0]: needs exactly one"},
		{"- patch:", "- object: nobody\n  patch:", `inject[0].object: no earlier entry of find is called "nobody"`},
		{"test: ready", "test: happy", "mended[0].test: want one of"},
		{"test: ready", "test: exec", "mended[0].run:"},
		{"test: ready", "test: shell", "mended[0].run:"},
		{"mended:", "fixMayChange: ['(']\nmended:", "fixMayChange[0]:"},
		{"mended:", "diagnosis: [{look: ls}]\nmended:", "diagnosis[0].shows: is required"},
		{"release of {{target}}", "release of {{victim}}", "symptom: {{victim}} is not a role"},
		{"mended:", "showsAfter: 2h\nmended:", "showsAfter: is from 0s to 1h"},
		{"mended:", "showsAfter: soon\nmended:", "showsAfter"},
		{"mended:", "showsAfter: 30\nmended:", "showsAfter"},
		{"- patch:", "- pause: later\n- patch:", "pause"},
		{"resources: [deployments]", "resources: deployments", "find.resources"},
		{"mended:", "name: twice\nmended:", `"name" already set`},
	} {
		_, err := Parse([]byte(strings.Replace(example(t), c.old, c.with, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %s", c.with, err, c.want)
		}
	}
}

func TestOwnFaultReplacesBuiltIn(t *testing.T) {
	dir := t.TempDir()
	own := strings.Replace(example(t), "name: paused", "name: node-down", 1)
	if err := os.WriteFile(filepath.Join(dir, "own.yml"), []byte(own), 0o600); err != nil {
		t.Fatal(err)
	}
	catalogue, err := Load(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	if f, err := catalogue.Named("node-down"); err != nil || f.PowersOff() {
		t.Errorf("got the built-in one, or %v", err)
	}
}

func TestNamedListsNearMatches(t *testing.T) {
	catalogue, err := loadBuiltIn()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"node-dwon": "Near it: node-down",
		"DNS":       "dns-config, dns-forward",
		"xyzzy":     "drill list",
	} {
		if _, err := catalogue.Named(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}
