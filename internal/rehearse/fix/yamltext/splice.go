package yamltext

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The methods of this file return whole texts, the best first. One may mean something else than was asked for.

// slot is where a node stands. key is nil in a list, and both are nil at the top of an object.
type slot struct{ parent, key *yaml.Node }

// withValue replaces a node.
func (w writer) withValue(node *yaml.Node, value any, at slot) []string {
	start, end := w.contentStart(node), w.end(node)
	if text, isText := value.(string); isText && node.Style&yaml.LiteralStyle != 0 {
		return []string{w.withChangedLines(node, text), w.replaced(start, end, w.inline(value))}
	}
	staysInline := at.key == nil || isFlow(at.parent) || isFlow(node) && len(node.Content) > 0
	if staysInline || !isFilled(value) {
		text := w.inlineLike(node, value)
		if start >= end { // nothing follows the colon
			start, text = end, " "+text
		} else if at.key != nil && len(node.Content) > 0 && !isFlow(node) { // it begins on the next line
			start, text = w.after(colon, w.end(at.key)), " "+text
		}
		return []string{w.replaced(start, end, text)}
	}
	afterColon := w.after(colon, w.end(at.key))
	emptied := source{text: w.replaced(afterColon, end, "")}
	return []string{emptied.withLines(afterColon, w.nested(value, at.key.Column-1))}
}

var colon = regexp.MustCompile(`^\s*:`)

// withChangedLines rewrites those lines of a literal block that differ in a new value.
func (w writer) withChangedLines(node *yaml.Node, value string) string {
	old, wanted := strings.Split(node.Value, "\n"), strings.Split(value, "\n")
	start, end := w.lineEnd(w.contentStart(node)), w.lineEnd(w.end(node))
	lines := strings.Split(w.text[start:end], "\n") // the first is the end of the header's line
	for i := range min(len(old), len(wanted), len(lines)-1) {
		if at := strings.LastIndex(lines[1+i], old[i]); at >= 0 {
			lines[1+i] = lines[1+i][:at] + wanted[i] + lines[1+i][at+len(old[i]):]
		}
	}
	return w.replaced(start, end, strings.Join(lines, "\n"))
}

// longFields are the fields that a short new one is best put before, where a reader finds it.
var longFields = []string{"template", "jobTemplate", "initContainers", "containers"}

// withKey adds an entry to a mapping.
func (w writer) withKey(mapping *yaml.Node, key string, value any, at slot) []string {
	entry := map[string]any{key: value}
	switch {
	case len(mapping.Content) == 0:
		return w.withValue(mapping, entry, at)
	case isFlow(mapping):
		return w.withFlowEntry(mapping, mapping.Content[len(mapping.Content)-2], w.inline(key)+w.colon, value)
	}
	lines := w.block(entry, mapping.Content[0].Column-1)
	var beforeLong, elsewhere []string
	for i := len(mapping.Content) - 1; i > 0; i -= 2 {
		text := w.withLines(w.end(mapping.Content[i]), lines)
		if i+1 < len(mapping.Content) && slices.Contains(longFields, mapping.Content[i+1].Value) {
			beforeLong = []string{text}
		} else if len(elsewhere) < 2 { // a line after a block scalar may change its value
			elsewhere = append(elsewhere, text)
		}
	}
	// Where the only entry is such a scalar, the new one goes before it.
	first := w.start(mapping.Content[0])
	newline, indent := w.newlineAt(first), strings.Repeat(" ", mapping.Content[0].Column-1)
	atTop := w.replaced(first, first, strings.TrimLeft(strings.Join(lines, newline), " ")+newline+indent)
	return slices.Concat(beforeLong, elsewhere, []string{atTop})
}

// withItem adds an item to a list that has some.
func (w writer) withItem(list *yaml.Node, item any) []string {
	last := list.Content[len(list.Content)-1]
	if isFlow(list) {
		return w.withFlowEntry(list, last, "", item)
	}
	dash := strings.LastIndexByte(w.text[:w.start(last)], '-')
	return []string{w.withLines(w.end(last), w.block([]any{item}, dash-w.lineStart(dash)))}
}

// endOfEntry matches the rest of a line that has nothing more of a flow collection.
var endOfEntry = regexp.MustCompile(`^[ \t]*(,?)[ \t]*(?:#.*)?$`)

// withFlowEntry adds a value, after a prefix, to a flow collection whose last entry begins with the node last.
func (w writer) withFlowEntry(collection, last *yaml.Node, prefix string, value any) []string {
	end := w.end(collection.Content[len(collection.Content)-1])
	indent, hasOwnLine := w.indentAt(w.start(last))
	rest := endOfEntry.FindStringSubmatch(w.text[end:w.lineEnd(end)])
	if !hasOwnLine || rest == nil {
		return []string{w.replaced(end, end, w.comma+prefix+w.inline(value))}
	}
	comma := rest[1]
	lines := strings.Split(indent+prefix+w.spread(value, indent)+comma, "\n")
	if comma != "" {
		return []string{w.withLines(end, lines)}
	}
	return []string{source{text: w.replaced(end, end, ",")}.withLines(end, lines)}
}

// withoutKey removes the entry at place i of a mapping's content. i is -1 if the entry comes from a merge.
func (w writer) withoutKey(mapping *yaml.Node, i int, at slot) []string {
	if i < 0 {
		return nil
	}
	start, end := w.start(mapping.Content[i]), w.end(mapping.Content[i+1])
	_, hasOwnLine := w.indentAt(start)
	isLast := i+2 == len(mapping.Content)
	switch {
	case len(mapping.Content) == 2 && isFlow(mapping):
		return w.withValue(mapping, map[string]any{}, at)
	case len(mapping.Content) == 2:
		return []string{w.replaced(start, end, "{}")}
	case hasOwnLine && (!isFlow(mapping) || !isLast && endOfEntry.MatchString(w.text[end:w.lineEnd(end)])):
		previousEnd := len(strings.TrimSuffix(strings.TrimSuffix(w.text[:w.lineStart(start)], "\n"), "\r"))
		return []string{
			w.replaced(previousEnd, w.lineEnd(end), ""),
			w.replaced(w.lineStart(start), w.lineEnd(end), ""), // a block scalar before it needs its line break
		}
	case isLast:
		return []string{w.replaced(w.end(mapping.Content[i-1]), end, "")}
	}
	return []string{w.replaced(start, w.start(mapping.Content[i+2]), "")}
}
