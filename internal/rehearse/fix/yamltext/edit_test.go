package yamltext

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/proposal"
)

func parse(t *testing.T, text string) *File {
	t.Helper()
	file, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	return file
}

func TestEdit(t *testing.T) {
	at, set, add, remove := proposal.Fields, proposal.SetTo, proposal.AppendTo, proposal.Removal
	main := at("containers").Item(3, "name", intstr.FromString("main"))
	type fields = map[string]any
	for _, test := range []struct {
		name, text string
		edit       proposal.Edit
		want       string
	}{
		{"a comment stays", "a: 1  # one\n", set(at("a"), 2), "a: 2  # one\n"},
		{"quotes stay", "a: 'x'\nb: \"y\"\n", set(at("b"), "z"), "a: 'x'\nb: \"z\"\n"},
		{"a word that kubectl takes for true is quoted", "a: x\n", set(at("a"), "yes"), "a: \"yes\"\n"},
		{"wide characters", "a: {é: ü, b: 1}\n", set(at("a", "b"), 2), "a: {é: ü, b: 2}\n"},
		{"no final newline", "a: 1", set(at("b"), 2), "a: 1\nb: 2"},
		{"a null", "a: # none\nb: 1\n", set(at("a", "c"), 2), "a: # none\n  c: 2\nb: 1\n"},
		{"an empty mapping", "a: {}\n", set(at("a", "c"), 2), "a:\n  c: 2\n"},
		{"flow style", "a: {b: 1}\n", set(at("a", "c", "d"), "x, y"), "a: {b: 1, c: {d: 'x, y'}}\n"},
		{"flow style on lines", "a: [\n  1, # one\n]\n", add(at("a"), 2), "a: [\n  1, # one\n  2,\n]\n"},
		{
			"the file's indentation", "a:\n    b:\n      - 1\n", set(at("c", "d"), []int{2}),
			"a:\n    b:\n      - 1\nc:\n    d:\n      - 2\n",
		},
		{
			"a field goes before the template and its comment", "a: 1\n# pods\ntemplate: {}\n", set(at("b"), 2),
			"a: 1\nb: 2\n# pods\ntemplate: {}\n",
		},
		{
			"an item by its key", "containers:\n- name: side\n- name: main\n", set(main.To("tty"), true),
			"containers:\n- name: side\n- name: main\n  tty: true\n",
		},
		{"an item is added", "a:\n- b: 1\n# end\n", add(at("a"), fields{"b": 2}), "a:\n- b: 1\n- b: 2\n# end\n"},
		{"a removal", "a: 1\n# two\nb:\n  c: 2\nd: 3\n", remove(at("b")), "a: 1\n# two\nd: 3\n"},
		{"a removal after a dash", "a:\n- b: 1\n  c: 2\n", remove(at("a").At(0).To("b")), "a:\n- c: 2\n"},
		{"a removal of what is not there", "a: 1\n", remove(at("b", "c")), "a: 1\n"},
		{"a literal block", "a: |\n  x\n\n  y\nb: 1\n", set(at("a"), "x\n\nz\n"), "a: |\n  x\n\n  z\nb: 1\n"},
		{"after a literal block at the end", "a: |\n  x", set(at("b"), 1), "b: 1\na: |\n  x"},
		{"an alias", "a: &l {x: 1}\nb: *l\n", set(at("b", "z"), 2), "a: &l {x: 1}\nb:\n  x: 1\n  z: 2\n"},
		{
			"a merge", "a: &l {m: {x: 1}}\nb: {<<: *l}\n", set(at("b", "m", "z"), 2),
			"a: &l {m: {x: 1}}\nb: {<<: *l, m: {x: 1, z: 2}}\n",
		},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			whole := func(text string) string {
				return byteOrderMark + strings.ReplaceAll("kind: First\n---\nkind: Second\n"+text, "\n", newline)
			}
			got, err := parse(t, whole(test.text)).Edit(1, test.edit)
			if err != nil {
				t.Errorf("%s: %v", test.name, err)
			} else if got.text != whole(test.want) {
				t.Errorf("%s: got %q, want %q", test.name, got.text, whole(test.want))
			}
		}
	}
}

func TestEditOfJSON(t *testing.T) {
	for text, want := range map[string]string{
		`{"kind":"A"}{"kind":"B"}`: `{"kind":"A"}{"kind":"B","a":{"b":"c"}}`,
		`{"kind": "List", "items": [{"kind": "A"}, {"kind": "B"}]}`: `{"kind": "List", "items": ` +
			`[{"kind": "A"}, {"kind": "B", "a": {"b": "c"}}]}`,
		"{\"kind\": \"A\"}\n{\n\t\"kind\": \"B\",\n\t\"m\": {\n\t\t\"x\": 1\n\t}\n}": "{\"kind\": \"A\"}\n" +
			"{\n\t\"kind\": \"B\",\n\t\"m\": {\n\t\t\"x\": 1\n\t},\n\t\"a\": {\n\t\t\"b\": \"c\"\n\t}\n}",
	} {
		got, err := parse(t, text).Edit(1, proposal.SetTo(proposal.Fields("a", "b"), "c"))
		if err != nil || got.text != want {
			t.Errorf("got %+v and %v, want %s", got, err, want)
		}
	}
}

func TestEditRefusesToChangeMoreThanItsField(t *testing.T) {
	for _, text := range []string{
		"kind: A\na: &n 1\nb: *n\n",
		"kind: List\nitems:\n- {kind: A, a: &n 1}\n- {kind: B, b: *n}\n",
		"kind: A\na: 1\na: 1\n",
	} {
		if got, err := parse(t, text).Edit(0, proposal.SetTo(proposal.Fields("a"), 2)); err == nil {
			t.Errorf("got %s", got.text)
		}
	}
}

func TestCredentialLines(t *testing.T) {
	file := parse(t, `kind: Pod
env:
- name: DB_PASSWORD
  value:
    abc
- {name: USER, value: abc}
shared: &shared xyz
password: *shared
---
kind: Secret
stringData:
  note: |
    hello
`)
	if got, want := slices.Sorted(maps.Keys(file.CredentialLines())), []int{5, 7, 12, 13}; !slices.Equal(got, want) {
		t.Errorf("got lines %v, want %v", got, want)
	}
}
