package yamltext

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// writer writes new values in the layout that an object already has.
type writer struct {
	source
	isJSON bool
	// colon follows a key, and comma an entry, on one line.
	colon, comma string
	// step is the indentation of a mapping within another, and listStep that of a list's dashes.
	step     string
	listStep int
}

func newWriter(o Object) writer {
	w := writer{source: o.in.source, colon: ": ", comma: ", ", step: "  "}
	key, value := o.node.Content[0], o.node.Content[1]
	w.isJSON = isFlow(o.node) && key.Style&yaml.DoubleQuotedStyle != 0
	if w.isJSON && w.end(key)+len(":") == w.start(value) {
		w.colon, w.comma = ":", ","
	}
	if key, inner := firstNested(o.node, yaml.MappingNode); key != nil {
		outer, _ := w.indentAt(w.start(key))
		if indent, hasOwnLine := w.indentAt(w.start(inner.Content[0])); hasOwnLine && len(indent) > len(outer) {
			w.step = indent[len(outer):]
		}
	}
	if key, list := firstNested(o.node, yaml.SequenceNode); key != nil && !isFlow(list) && list.Anchor == "" {
		w.listStep = list.Column - key.Column
	}
	return w
}

// firstNested returns the first collection of a kind whose content is on other lines than its key, with that key.
func firstNested(node *yaml.Node, kind yaml.Kind) (key, value *yaml.Node) {
	for i, inner := range node.Content {
		isValue := node.Kind == yaml.MappingNode && i%2 == 1 && inner.Kind == kind && len(inner.Content) > 0
		if isValue && inner.Content[0].Line > node.Content[i-1].Line {
			return node.Content[i-1], inner
		}
		if key, value = firstNested(inner, kind); key != nil {
			return key, value
		}
	}
	return nil, nil
}

// isFilled reports whether a value is a mapping or a list with something in it.
func isFilled(value any) bool {
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	return len(fields)+len(items) > 0
}

// inline returns a value on one line, in a form that may also stand in a flow collection.
func (w writer) inline(value any) string {
	var parts []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, w.inline(key)+w.colon+w.inline(value[key]))
		}
		return "{" + strings.Join(parts, w.comma) + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, w.inline(item))
		}
		return "[" + strings.Join(parts, w.comma) + "]"
	}
	if w.isJSON {
		return asJSON(value, "", "")
	}
	return scalar(value, 0)
}

// inlineLike is inline, and gives a string the quotes of the node that it replaces.
func (w writer) inlineLike(old *yaml.Node, value any) string {
	if _, isText := value.(string); isText && !w.isJSON {
		return scalar(value, old.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle))
	}
	return w.inline(value)
}

// scalar has the library quote a value wherever YAML needs that, and otherwise as quotes says.
func scalar(value any, quotes yaml.Style) string {
	var list yaml.Node
	_ = list.Encode([]any{value}) // it was decoded from YAML
	list.Style = yaml.FlowStyle
	if node := list.Content[0]; strings.Contains(node.Value, "\n") {
		node.Style = yaml.DoubleQuotedStyle
	} else if quotes != 0 {
		node.Style = quotes
	}
	text, _ := yaml.Marshal(&list)
	return strings.TrimSuffix(strings.TrimPrefix(string(text), "["), "]\n")
}

func asJSON(value any, indent, step string) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, step)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSuffix(text.String(), "\n")
}

// spread returns a value for a flow collection that has a line for each entry.
func (w writer) spread(value any, indent string) string {
	if w.isJSON {
		return asJSON(value, indent, w.step)
	}
	return w.inline(value)
}

// block returns the lines of a filled value in block style, from a column.
func (w writer) block(value any, column int) []string {
	indent := strings.Repeat(" ", column)
	var lines []string
	fields, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if inner := fields[key]; isFilled(inner) {
			lines = append(append(lines, indent+w.inline(key)+":"), w.nested(inner, column)...)
		} else {
			lines = append(lines, indent+w.inline(key)+": "+w.inline(inner))
		}
	}
	items, _ := value.([]any)
	for _, item := range items {
		itemLines := []string{w.inline(item)}
		if isFilled(item) {
			itemLines = w.block(item, column+len("- "))
		}
		itemLines[0] = indent + "- " + strings.TrimLeft(itemLines[0], " ")
		lines = append(lines, itemLines...)
	}
	return lines
}

// nested is block for the value of a key at a column.
func (w writer) nested(value any, keyColumn int) []string {
	if _, isList := value.([]any); isList {
		return w.block(value, keyColumn+w.listStep)
	}
	return w.block(value, keyColumn+len(w.step))
}
