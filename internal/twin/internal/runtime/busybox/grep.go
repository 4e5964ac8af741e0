package busybox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// regexpToken matches a bracket expression, an escape, or a character that is special in an extended regular
// expression and plain in a basic one. A backslash reverses that.
var regexpToken = regexp.MustCompile(`\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|[(){}|+?]`)

// toGoRegexp translates a basic or an extended POSIX regular expression into Go's syntax.
func toGoRegexp(expression string, extended bool) string {
	return regexpToken.ReplaceAllStringFunc(expression, func(token string) string {
		switch {
		case token == `\<` || token == `\>`:
			return `\b`
		case extended || token[0] == '[':
		case len(token) == 1:
			return `\` + token
		case strings.ContainsAny(token[1:], "(){}|+?"):
			return token[1:]
		}
		return token
	})
}

// grepPattern compiles grep's patterns into one. It takes the first operand as the pattern unless -e is given.
func grepPattern(c *Call) (*regexp.Regexp, error) {
	patterns := c.options["e"]
	if len(patterns) == 0 && len(c.Operands) > 0 {
		patterns, c.Operands = []string{c.Operands[0]}, c.Operands[1:]
	}
	for i, p := range patterns {
		if c.Has("F") {
			patterns[i] = regexp.QuoteMeta(p)
		} else {
			patterns[i] = toGoRegexp(p, c.Has("E") || c.name == "egrep")
		}
	}
	expression := strings.Join(patterns, "|")
	for _, wrap := range [][2]string{{"w", `\b(?:%s)\b`}, {"x", `^(?:%s)$`}, {"i", `(?i)%s`}} {
		if c.Has(wrap[0]) {
			expression = fmt.Sprintf(wrap[1], expression)
		}
	}
	compiled, err := regexp.Compile(expression)
	if err != nil || len(patterns) == 0 {
		return nil, c.UnsupportedUsage()
	}
	return compiled, nil
}

// grepSearch is the options of one run of grep.
type grepSearch struct {
	pattern *regexp.Regexp
	// before and after are the numbers of lines of context.
	before, after int
	// maxMatches is the number of matching lines after which a file is read no further.
	maxMatches int
	// printsLines is false if grep only counts lines, lists files or sets its status.
	printsLines bool
}

func newGrepSearch(c *Call) (grepSearch, error) {
	pattern, badPattern := grepPattern(c)
	around, badAround := c.Number("C", 0)
	after, badAfter := c.Number("A", around)
	before, badBefore := c.Number("B", around)
	maxMatches, badMax := c.Number("m", math.MaxInt)
	if errors.Join(badPattern, badAround, badAfter, badBefore, badMax) != nil {
		return grepSearch{}, c.UnsupportedUsage()
	}
	if c.Has("q") || c.Has("l") {
		maxMatches = 1
	}
	printsLines := !c.Has("q") && !c.Has("c") && !c.Has("l")
	return grepSearch{pattern, before, after, maxMatches, printsLines}, nil
}

// scan searches one input and returns the number of matching lines. Each line that it prints starts with label.
func (s grepSearch) scan(c *Call, input *bufio.Scanner, label string) (matches int, err error) {
	var held []string // the lines that have not been printed, as far as they may be needed as context
	toPrint := 0      // how many more lines to print, counting the present one
	for number := 1; matches < s.maxMatches || toPrint > 0 && s.printsLines; number++ {
		if !input.Scan() {
			break
		}
		line := input.Text()
		prefix := label
		if c.Has("n") {
			prefix += strconv.Itoa(number) + ":"
		}
		if len(held) <= s.before { // this line adds to those that are held, and replaces none
			if err := c.CheckSize((len(held) + 1) * (len(line) + heldLineCost)); err != nil {
				return matches, err
			}
		}
		held = append(held[max(0, len(held)-max(0, s.before)):], prefix+line)
		if matches < s.maxMatches && s.pattern.MatchString(line) != c.Has("v") {
			matches++
			toPrint = s.after + 1
		}
		if c.Has("o") {
			held = nil
			for _, part := range s.pattern.FindAllString(line, -1) {
				held = append(held, prefix+part)
			}
		}
		if toPrint > 0 && s.printsLines {
			c.Println(strings.Join(held, "\n"))
			held = nil
			toPrint--
		}
	}
	return matches, input.Err()
}

// grep implements that program and egrep. Its status is 1 if no line matches, and 2 after an error.
func grep(c *Call) error {
	search, err := newGrepSearch(c)
	if err != nil {
		return err
	}
	files := c.Operands
	if c.Has("r") {
		if len(files) == 0 {
			files = []string{"."}
		}
		files = c.filesBelow(files)
		if len(files) == 0 {
			return shell.ExitStatus(1)
		}
	}
	found := false
	_ = c.eachInput(files, func(name string, r io.Reader) error {
		label := ""
		if (len(files) > 1 || c.Has("r")) && !c.Has("h") {
			label = name + ":"
		}
		matches, err := search.scan(c, lineScanner(r), label)
		found = found || matches > 0
		if c.Has("c") {
			c.Printf("%s%d\n", label, matches)
		} else if c.Has("l") && matches > 0 {
			c.Println(name)
		}
		return err
	})
	if c.failed {
		return shell.ExitStatus(2)
	}
	c.failed = !found
	return nil
}

// heldLineCost is what a line that is kept for -B takes besides its text.
const heldLineCost = 64
