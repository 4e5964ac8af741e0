package busybox

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// regexpToken has what a backslash makes special in a basic regular expression, and plain in an extended one.
var regexpToken = regexp.MustCompile(`\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|[(){}|+?]`)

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

func grepPattern(c *Call) (*regexp.Regexp, error) {
	patterns := c.options["e"]
	if len(patterns) == 0 && len(c.Operands) > 0 {
		patterns, c.Operands = []string{c.Operands[0]}, c.Operands[1:]
	}
	for i, p := range patterns {
		if patterns[i] = toGoRegexp(p, c.Has("E") || c.name == "egrep"); c.Has("F") {
			patterns[i] = regexp.QuoteMeta(p)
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

func grep(c *Call) error {
	wanted, err := grepPattern(c)
	around, badAround := c.Number("C", 0)
	after, badAfter := c.Number("A", around)
	before, badBefore := c.Number("B", around)
	maxMatches, badMost := c.Number("m", math.MaxInt)
	if err := cmp.Or(err, badAround, badAfter, badBefore, badMost); err != nil {
		return err
	}
	files, found, prints := c.Operands, false, !c.Has("q") && !c.Has("c") && !c.Has("l")
	if c.Has("r") {
		if len(files) == 0 {
			files = []string{"."}
		}
		if files = c.filesBelow(files); len(files) == 0 {
			return shell.ExitStatus(1)
		}
	}
	if c.Has("q") || c.Has("l") {
		maxMatches = 1
	}
	_ = c.eachInput(files, func(name string, r io.Reader) error {
		label := ""
		if (len(files) > 1 || c.Has("r")) && !c.Has("h") {
			label = name + ":"
		}
		input, matches, trailing := lineScanner(r), 0, 0
		var held []string
		for number := 1; (matches < maxMatches || trailing > 0 && prints) && input.Scan(); number++ {
			line, prefix := input.Text(), label
			if c.Has("n") {
				prefix += strconv.Itoa(number) + ":"
			}
			matched := matches < maxMatches && wanted.MatchString(line) != c.Has("v")
			if len(held) <= before { // it is one more line to hold, and not one in the place of another
				if err := c.CheckSize((len(held) + 1) * (len(line) + heldLineCost)); err != nil {
					return err
				}
			}
			if held = append(held[max(0, len(held)-max(0, before)):], prefix+line); matched {
				matches, trailing, found = matches+1, after+1, true
			}
			if c.Has("o") {
				held = nil
				for _, part := range wanted.FindAllString(line, -1) {
					held = append(held, prefix+part)
				}
			}
			if trailing > 0 && prints {
				c.Println(strings.Join(held, "\n"))
				held, trailing = nil, trailing-1
			}
		}
		if c.Has("c") {
			c.Printf("%s%d\n", label, matches)
		} else if c.Has("l") && matches > 0 {
			c.Println(name)
		}
		return input.Err()
	})
	if c.failed {
		return shell.ExitStatus(2)
	}
	c.failed = !found
	return nil
}

// heldLineCost is what a line that is kept for -B takes besides its text.
const heldLineCost = 64
