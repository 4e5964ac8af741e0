package change

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestADiffShowsThatACredentialChangedAndNotWhatItIs(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{
			`{url: "redis://:old@a"}`, `{url: "redis://:new@a"}`,
			"-url: redis://:MASKED@a\n+url: redis://:MASKED (changed)@a\n",
		},
		{`{url: "redis://:same@a"}`, `{url: "redis://:same@b"}`, "-url: redis://:MASKED@a\n+url: redis://:MASKED@b\n"},
		{`{password: same}`, `{password: same}`, ""},
		{`{env: [{name: TOKEN, value: same}]}`, `{env: [{name: A}, {name: TOKEN, value: same}]}`, "+- name: A\n"},
		{
			`{args: [--token=a, --password=b]}`, `{args: [--token=b, --password=a]}`,
			"-- --token=MASKED\n-- --password=MASKED\n+- --token=MASKED (changed)\n+- --password=MASKED (changed)\n",
		},
		{`{password: canary-42}`, `{password: canary-42, args: [canary-42]}`, "+args:\n+- MASKED\n"},
	} {
		var before, after map[string]any
		if yaml.Unmarshal([]byte(c.before), &before) != nil || yaml.Unmarshal([]byte(c.after), &after) != nil {
			t.Fatalf("%v is not YAML", c)
		}
		var changed strings.Builder
		for line := range strings.Lines(Diff(before, after, false)) {
			if line[0] == '+' || line[0] == '-' {
				changed.WriteString(line)
			}
		}
		if changed.String() != c.want {
			t.Errorf("from %s to %s gives\n%s", c.before, c.after, &changed)
		}
	}
}
