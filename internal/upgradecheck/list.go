package upgradecheck

import (
	"fmt"
	"strconv"
	"strings"
)

// Dependency is a declaration or a message of upstream that one of our files relies on.
type Dependency struct {
	// Ours is our file, by its path from the root of the repository.
	Ours string
	// Reason says how our file relies on it.
	Reason string
	// File is upstream's file, by the import path of its package and its name.
	File string
	// Symbol is a top-level name in File, or Type.Method. It is empty for a message.
	Symbol string
	// Hash is that of the symbol's declaration when our file was last compared with it.
	Hash string
	// Message is text that must be part of a string in File, and of one in our file.
	Message string

	// line is the index of the dependency's line in its list.
	line int
}

// List is a parsed list of dependencies. upstream.txt describes the format.
type List struct {
	Dependencies []Dependency
	lines        []string
}

// ParseList parses the text of a list. An error names the line that is wrong.
func ParseList(text string) (*List, error) {
	list := &List{lines: strings.Split(text, "\n")}
	var ours, reason, file string
	for i, line := range list.lines {
		content := strings.TrimLeft(line, "\t")
		depth := len(line) - len(content)
		var err error
		switch {
		case content == "" || strings.HasPrefix(content, "#"):
			continue
		case depth == 0:
			ours, reason, file = content, "", ""
		case depth == 1 && isGoFile(content):
			file = content
		case depth == 1 && file == "":
			reason = strings.TrimSpace(reason + " " + content)
		case depth == 1:
			// A sentence after an upstream file begins the next reason.
			reason, file = content, ""
		default:
			err = list.add(Dependency{Ours: ours, Reason: reason, File: file, line: i}, content)
		}
		if err == nil && !isGoFile(ours) {
			err = fmt.Errorf("expected the path of one of our Go files, and found %q", content)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return list, nil
}

func isGoFile(text string) bool {
	return strings.HasSuffix(text, ".go") && !strings.Contains(text, " ")
}

// add completes d from the content of its line, which is a quoted message, or a symbol with or without a hash.
func (l *List) add(d Dependency, content string) error {
	if d.Reason == "" || d.File == "" {
		return fmt.Errorf("a reason and an upstream file must come before %s", content)
	}
	if strings.HasPrefix(content, `"`) {
		message, err := strconv.Unquote(content)
		if err != nil || message == "" {
			return fmt.Errorf("%s is not a message in Go's quotes", content)
		}
		d.Message = message
	} else {
		d.Symbol, d.Hash, _ = strings.Cut(content, " ")
	}
	l.Dependencies = append(l.Dependencies, d)
	return nil
}

// Update records the present hash of each symbol that upstream still has.
func (l *List) Update(upstream *Source) {
	for i := range l.Dependencies {
		d := &l.Dependencies[i]
		if d.Symbol == "" {
			continue
		}
		if hash, err := upstream.Hash(d.File, d.Symbol); err == nil {
			d.Hash = hash
			l.lines[d.line] = "\t\t" + d.Symbol + " " + hash
		}
	}
}

// String returns the text of the list, with its comments.
func (l *List) String() string { return strings.Join(l.lines, "\n") }
