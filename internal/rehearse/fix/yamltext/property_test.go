package yamltext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/analysis/proposal"
)

type generator struct {
	*rand.Rand
	comments int
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) value(depth int) any {
	switch kind := g.IntN(4); {
	case depth > 0 && kind < 2:
		fields := map[string]any{}
		for range g.IntN(4) {
			fields[pick(g, "a", "b", "template", "c.io", "é")] = g.value(depth - 1)
		}
		return fields
	case depth > 0 && kind == 2:
		items := []any{}
		for range g.IntN(3) {
			items = append(items, g.value(depth-1))
		}
		return items
	}
	return pick[any](g, 1, true, "word", "two words", "on", "8080", "", "a, b: [c]", `it's "x"`, "- ü", "one\ntwo\n")
}

// dress gives nodes a random style, and gives some of those in block style a comment.
func (g *generator) dress(node *yaml.Node, inFlow bool) {
	if len(node.Content) > 0 && g.IntN(4) == 0 {
		node.Style, inFlow = yaml.FlowStyle, true
	} else if node.Tag == "!!str" && g.IntN(4) == 0 {
		node.Style = pick(g, yaml.SingleQuotedStyle, yaml.DoubleQuotedStyle)
	}
	for i, inner := range node.Content {
		g.dress(inner, inFlow)
		if node.Kind == yaml.MappingNode && i%2 == 0 && !inFlow && g.IntN(3) == 0 {
			g.comments++
			inner.HeadComment = fmt.Sprintf("# note %d: {a, 'b", g.comments)
		}
	}
}

func (g *generator) text(object any) string {
	var text bytes.Buffer
	if g.IntN(4) == 0 {
		text.WriteString(asJSON(object, "", pick(g, "", "  ", "\t")) + "\n")
	} else {
		var node yaml.Node
		_ = node.Encode(object)
		for _, inner := range node.Content {
			g.dress(inner, false)
		}
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(pick(g, 2, 4))
		pick(g, encoder.CompactSeqIndent, encoder.DefaultSeqIndent)()
		_ = encoder.Encode(&node)
	}
	return strings.ReplaceAll(text.String(), "\n", pick(g, "\n", "\r\n"))
}

// edit returns a random edit below a mapping, and the same as an operation of a JSON patch.
func (g *generator) edit(fields map[string]any, path proposal.Path, pointer string) (proposal.Edit, string) {
	key := pick(g, append(slices.Sorted(maps.Keys(fields)), "new")...)
	path, pointer = path.To(key), pointer+"/"+key
	inner, isMap := fields[key].(map[string]any)
	items, isList := fields[key].([]any)
	if len(items) > 0 && g.IntN(2) == 0 {
		if inner, isMap = items[0].(map[string]any); isMap {
			return g.edit(inner, path.At(0), pointer+"/0")
		}
	}
	edit := proposal.SetTo(path, g.value(2))
	switch {
	case isMap && g.IntN(4) > 0:
		return g.edit(inner, path, pointer)
	case isList && g.IntN(4) > 0:
		edit.Operation, pointer = proposal.Append, pointer+"/-"
	case fields[key] != nil && g.IntN(2) == 0:
		return proposal.Removal(path), fmt.Sprintf(`[{"op": "remove", "path": %q}]`, pointer)
	}
	return edit, fmt.Sprintf(`[{"op": "add", "path": %q, "value": %s}]`, pointer, edit.Value)
}

// The oracle is a JSON patch, and the edited text is read with the library that kubectl reads it with.
func TestAnyEditMeansWhatItSaysAndKeepsTheRest(t *testing.T) {
	g := &generator{Rand: rand.New(rand.NewPCG(1, 9))}
	comment := regexp.MustCompile(`# note \d+:`)
	for range 3000 {
		spec := map[string]any{"a": g.value(3), "z": g.value(3)}
		text := g.text(map[string]any{"kind": "Thing", "spec": spec})
		if g.IntN(2) == 0 {
			text = strings.TrimRight(text, "\r\n")
		}
		edit, operation := g.edit(spec, proposal.Fields("spec"), "/spec")
		result, err := parse(t, text).Edit(0, edit)
		if err != nil {
			t.Fatalf("%s: %v\n%q", operation, err, text)
		}
		fail := func(problem string) { t.Fatalf("%s: %s\n%q\n%q", operation, problem, text, result.text) }

		var got, want any
		old, _ := kubeyaml.YAMLToJSON([]byte(text))
		patch, _ := jsonpatch.DecodePatch([]byte(operation))
		patched, err := patch.Apply(old)
		if err != nil || json.Unmarshal(patched, &want) != nil || kubeyaml.Unmarshal(result.Text(), &got) != nil {
			fail("the texts cannot be compared")
		}
		if !reflect.DeepEqual(got, want) {
			fail("it means something else")
		}
		if json.Valid([]byte(text)) && !json.Valid(result.Text()) {
			fail("it is no longer JSON")
		}
		if strings.Contains(text, "\r") && strings.Count(result.text, "\r\n") != strings.Count(result.text, "\n") {
			fail("its line breaks are mixed")
		}
		onlyAdds := edit.Operation == proposal.Append || strings.HasSuffix(edit.Path.String(), "new")
		if onlyAdds && !slices.Equal(comment.FindAllString(text, -1), comment.FindAllString(result.text, -1)) {
			fail("its comments differ")
		}
		if onlyAdds && strings.HasSuffix(text, "\n") != strings.HasSuffix(result.text, "\n") {
			fail("its end differs")
		}
	}
}
