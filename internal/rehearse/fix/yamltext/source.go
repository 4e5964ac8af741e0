package yamltext

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// source finds the nodes of one part of a text. All its places are offsets in the whole text.
type source struct {
	text string
	// lineStarts has the start of each of the part's lines. linesBefore counts the lines before the part.
	lineStarts  []int
	linesBefore int
}

// lineBreak matches what the parser counts as the end of a line.
var lineBreak = regexp.MustCompile("\r\n|[\n\r\u0085\u2028\u2029]")

func newSource(text string, start, end int) source {
	s := source{text: text, lineStarts: []int{start}, linesBefore: strings.Count(text[:start], "\n")}
	for _, found := range lineBreak.FindAllStringIndex(text[start:end], -1) {
		s.lineStarts = append(s.lineStarts, start+found[1])
	}
	return s
}

func (s source) lineOf(node *yaml.Node) int { return s.linesBefore + node.Line }

// start returns where a node begins, which is at its anchor or its tag if it has one.
func (s source) start(node *yaml.Node) int {
	if node.Line > len(s.lineStarts) {
		return len(s.text)
	}
	at := s.lineStarts[node.Line-1]
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(s.text[at:])
		at += size
	}
	return at
}

var (
	properties   = regexp.MustCompile(`^(?:[&!][^\s,\[\]{}]*\s*)*`)
	doubleQuoted = regexp.MustCompile(`^(?s)"(?:[^"\\]|\\.)*"`)
	singleQuoted = regexp.MustCompile(`^'(?:[^']|'')*'`)
	// closing matches from the last item of a flow collection to its bracket.
	closing = regexp.MustCompile(`^(?:[\s,]|#[^\n]*)*[\]}]`)
)

// contentStart returns where a scalar or a flow collection begins, after its anchor and its tag.
func (s source) contentStart(node *yaml.Node) int { return s.after(properties, s.start(node)) }

// after returns the end of what a pattern matches at a place.
func (s source) after(pattern *regexp.Regexp, at int) int {
	at = min(at, len(s.text))
	return at + len(pattern.FindString(s.text[at:]))
}

// end returns the place after a node's last character.
func (s source) end(node *yaml.Node) int {
	last := len(node.Content) - 1
	switch {
	case node.Kind == yaml.AliasNode:
		return s.start(node) + len("*") + len(node.Value)
	case isFlow(node) && last < 0:
		return s.after(closing, s.contentStart(node)+1)
	case isFlow(node):
		return s.after(closing, s.end(node.Content[last]))
	case last >= 0:
		return s.end(node.Content[last])
	case node.Style&yaml.DoubleQuotedStyle != 0:
		return s.after(doubleQuoted, s.contentStart(node))
	case node.Style&yaml.SingleQuotedStyle != 0:
		return s.after(singleQuoted, s.contentStart(node))
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return s.afterWords(node.Value, s.lineEnd(s.contentStart(node)))
	case node.Value == "":
		return s.start(node)
	}
	return s.afterWords(node.Value, s.contentStart(node))
}

// afterWords returns the end of a scalar with no escapes, whose text differs from its value only in white space.
func (s source) afterWords(value string, at int) int {
	for word := range strings.FieldsSeq(value) {
		at = len(s.text) - len(strings.TrimPrefix(strings.TrimLeftFunc(s.text[at:], unicode.IsSpace), word))
	}
	return at
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

func (s source) lineStart(at int) int { return strings.LastIndexByte(s.text[:at], '\n') + 1 }

// lineEnd returns the place of the line break after at, or the end of the text.
func (s source) lineEnd(at int) int {
	if i := strings.IndexAny(s.text[at:], "\r\n"); i >= 0 {
		return at + i
	}
	return len(s.text)
}

// indentAt returns the white space before a place, and reports whether nothing else is before it on its line.
func (s source) indentAt(at int) (string, bool) {
	before := s.text[s.lineStart(at):at]
	return before, strings.TrimSpace(before) == ""
}

// newlineAt returns the line break that is used around a place.
func (s source) newlineAt(at int) string {
	if strings.HasPrefix(s.text[s.lineEnd(at):], "\r\n") || strings.HasSuffix(s.text[:s.lineStart(at)], "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// replaced returns the text with something else in place of the bytes from start up to end.
func (s source) replaced(start, end int, with string) string {
	return s.text[:start] + with + s.text[max(start, end):]
}

// withLines returns the text with lines after the one that has a place.
func (s source) withLines(at int, lines []string) string {
	newline, end := s.newlineAt(at), s.lineEnd(at)
	return s.replaced(end, end, newline+strings.Join(lines, newline))
}
