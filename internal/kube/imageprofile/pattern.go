package imageprofile

import (
	"regexp"
	"strings"
	"sync"
)

// Pattern is a regular expression in Go's syntax. The empty pattern finds nothing.
type Pattern string

// compiled has each valid pattern that has been used, as a *regexp.Regexp.
var compiled sync.Map

// compile may be called only for a pattern that has been validated.
func (p Pattern) compile() *regexp.Regexp {
	expression, known := compiled.Load(p)
	if !known {
		expression, _ = compiled.LoadOrStore(p, regexp.MustCompile(string(p)))
	}
	return expression.(*regexp.Regexp)
}

// IsZero reports whether the pattern is empty.
func (p Pattern) IsZero() bool { return p == "" }

// IsIn reports whether the pattern is found in a text.
func (p Pattern) IsIn(text string) bool { return p != "" && p.compile().MatchString(text) }

// ValuesIn returns the first group of each match in a text.
func (p Pattern) ValuesIn(text string) (values []string) {
	if p == "" {
		return nil
	}
	for _, match := range p.compile().FindAllStringSubmatch(text, -1) {
		values = append(values, match[1])
	}
	return values
}

// Sections returns the text that follows each match, up to the next.
func (p Pattern) Sections(text string) []string {
	if p == "" || text == "" {
		return nil
	}
	return p.compile().Split(text, -1)[1:]
}

// anyOf returns a pattern that matches what any of the others does.
func anyOf(patterns []Pattern) Pattern {
	groups := make([]string, len(patterns))
	for i, pattern := range patterns {
		groups[i] = "(?:" + string(pattern) + ")"
	}
	return Pattern("(?:" + strings.Join(groups, "|") + ")")
}

// matches reports whether the pattern matches the whole of a text.
func (p Pattern) matches(text string) bool { return ("^(?:" + p + ")$").IsIn(text) }
