package undo

import (
	"flag"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) (value any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestRevert(t *testing.T) {
	for _, c := range []struct{ name, before, after, now, want, edited string }{
		{
			"a later edit elsewhere stays", `{a: 1, b: 1}`, `{a: 2, b: 1}`,
			`{a: 2, b: 3, c: 3}`, `{a: 1, b: 3, c: 3}`, "",
		},
		{"a third value is a conflict", `{a: 1}`, `{a: 2}`, `{a: 3}`, `{a: 3}`, "a"},
		{"so is a removal", `{a: 1, b: 1}`, `{a: 2, b: 1}`, `{b: 1}`, `{b: 1}`, "a"},
		{"a new map keeps what others put in it", `{}`, `{m: {a: 1}}`, `{m: {a: 1, b: 2}}`, `{m: {b: 2}}`, ""},
		{
			"named items go one by one", `{env: [{name: a, v: 1}, {name: b}]}`, `{env: [{name: a, v: 2}]}`,
			`{env: [{name: a, v: 2, w: 1}, {name: c}]}`, `{env: [{name: a, v: 1, w: 1}, {name: b}, {name: c}]}`, "",
		},
		{
			"taints are a set", `{}`, `{taints: [{key: a}]}`,
			`{taints: [{key: b}, {key: a}]}`, `{taints: [{key: b}]}`, "",
		},
		{"arguments are one value", `{args: [a]}`, `{args: [a, b]}`, `{args: [a, b, c]}`, `{args: [a, b, c]}`, "args"},
		{
			"an item that has gone since does not come back in part",
			`{env: [{name: a, v: 1}]}`, `{env: [{name: a, v: 2}]}`,
			`{env: [{name: b}]}`, `{env: [{name: b}]}`, "env[a]",
		},
		{
			"a new item that has been edited does not go in part", `{env: []}`, `{env: [{name: a}]}`,
			`{env: [{name: a, v: 1}]}`, `{env: [{name: a, v: 1}]}`, "env[a]",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, edited := revert("", parse(t, c.before), parse(t, c.after), parse(t, c.now))
			if !reflect.DeepEqual(got, parse(t, c.want)) || strings.Join(edited, ",") != c.edited {
				t.Errorf("got %v with conflicts at %v, want %s with %q", got, edited, c.want, c.edited)
			}
		})
	}
}

// Each container's fields are changed by the change, by someone later, or by nobody.
func TestRevertTakesBackOnlyItsOwn(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		var before, after, now, want []any
		for i := range rapid.IntRange(1, 4).Draw(t, "containers") {
			versions := [4]map[string]any{}
			for v := range versions {
				versions[v] = map[string]any{"name": strconv.Itoa(i)}
			}
			for _, field := range []string{"image", "workingDir", "args"} {
				values := rapid.SampledFrom([]any{nil, "x", "y", []any{"x"}, []any{"x", "y"}})
				old, other := values.Draw(t, "old"), values.Draw(t, "other")
				// Each row has the field's value before the change, after it, now, and after the revert.
				history := rapid.SampledFrom([][4]any{
					{old, other, other, old}, // the change set it
					{old, old, other, other}, // someone set it later
					{old, old, old, old},
				}).Draw(t, "history")
				for v, value := range history {
					if value != nil {
						versions[v][field] = value
					}
				}
			}
			before = append(before, versions[0])
			after = append(after, versions[1])
			now = append(now, versions[2])
			want = append(want, versions[3])
		}
		for range 2 { // a second time changes nothing
			got, edited := revert("containers", before, after, now)
			if !reflect.DeepEqual(got, any(want)) || len(edited) > 0 {
				t.Fatalf("got %v with conflicts at %v, want %v", got, edited, want)
			}
			now = want
		}
	})
}
