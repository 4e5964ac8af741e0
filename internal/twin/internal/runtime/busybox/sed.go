package busybox

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// sedCommand is one command of a sed script. The commands s, d, p, q, a, i and c are simulated.
type sedCommand struct {
	from, to *sedAddress
	negated  bool
	verb     byte
	// text is what is added, or what replaces a match of pattern.
	text    string
	pattern *regexp.Regexp
	// all and prints are the flags g and p of the command s.
	all, prints bool
	// inRange is set while the lines between from and to are being read.
	inRange bool
}

// sedAddress selects a line by its number or by a pattern. With neither it selects the last line.
type sedAddress struct {
	number  int
	pattern *regexp.Regexp
}

// sedParser parses a script. It sets failed at anything that is not valid or not simulated.
type sedParser struct {
	rest     string
	extended bool
	failed   bool
}

// take skips blanks, and then consumes prefix if the script goes on with it.
func (p *sedParser) take(prefix string) (taken bool) {
	p.rest, taken = strings.CutPrefix(strings.TrimLeft(p.rest, " \t"), prefix)
	return taken
}

// until consumes the script through the next delimiter that is not escaped, and returns what came before that.
func (p *sedParser) until(delimiter byte) string {
	var text []byte
	for i := 0; i < len(p.rest); i++ {
		if p.rest[i] == delimiter {
			p.rest = p.rest[i+1:]
			return string(text)
		}
		if p.rest[i] == '\\' && i+1 < len(p.rest) {
			i++
			if p.rest[i] != delimiter {
				text = append(text, '\\')
			}
		}
		text = append(text, p.rest[i])
	}
	p.rest = ""
	p.failed = p.failed || delimiter != '\n'
	return string(text)
}

func (p *sedParser) compile(expression string, anyCase bool) *regexp.Regexp {
	translated := toGoRegexp(expression, p.extended)
	if anyCase {
		translated = "(?i)" + translated
	}
	compiled, err := regexp.Compile(translated)
	p.failed = p.failed || err != nil || expression == ""
	return compiled
}

// takeAny consumes and returns the longest run of some characters.
func (p *sedParser) takeAny(characters string) string {
	rest := strings.TrimLeft(p.rest, characters)
	taken := p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	return taken
}

func (p *sedParser) address() *sedAddress {
	if p.take("$") {
		return &sedAddress{}
	}
	if p.take("/") {
		return &sedAddress{pattern: p.compile(p.until('/'), false)}
	}
	number, _ := strconv.Atoi(p.takeAny("0123456789"))
	if number > 0 {
		return &sedAddress{number: number}
	}
	return nil
}

var replacementToken = regexp.MustCompile(`(?s)\\.|[&$]`)

// goReplacement translates the replacement of an s command into a template for regexp.Expand.
func goReplacement(text string) string {
	return replacementToken.ReplaceAllStringFunc(text, func(token string) string {
		last := token[len(token)-1:]
		switch {
		case token == "&":
			return "${0}"
		case last == "$":
			return "$$"
		case last >= "0" && last <= "9":
			return "${" + last + "}"
		case last == "n" || last == "t":
			return unescape(token)
		default:
			return last
		}
	})
}

// command parses one command with its addresses.
func (p *sedParser) command() (e sedCommand) {
	e.from = p.address()
	if p.take(",") {
		e.to = p.address()
	}
	e.negated = p.take("!")
	p.takeAny(" \t")
	if p.rest == "" {
		p.failed = true
		return e
	}
	e.verb = p.rest[0]
	p.rest = p.rest[1:]
	switch {
	case e.verb == 's' && p.rest != "":
		delimiter := p.rest[0]
		p.rest = p.rest[1:]
		expression := p.until(delimiter)
		replacement := p.until(delimiter)
		flags := p.takeAny("gpiI")
		e.pattern = p.compile(expression, strings.ContainsAny(flags, "iI"))
		e.text = goReplacement(replacement)
		e.all = strings.Contains(flags, "g")
		e.prints = strings.Contains(flags, "p")
	case strings.IndexByte("aic", e.verb) >= 0:
		if !p.take("\\\n") {
			p.take(`\`)
		}
		e.text = strings.ReplaceAll(unescape(p.until('\n')), `\ `, " ")
	case strings.IndexByte("dpq", e.verb) < 0:
		p.failed = true
	}
	return e
}

// selects reports whether the command applies to a line. It must be called for each line in order, to follow ranges.
func (e *sedCommand) selects(line string, number, last int) bool {
	at := func(a *sedAddress) bool {
		if a.pattern != nil {
			return a.pattern.MatchString(line)
		}
		return number == cmp.Or(a.number, last)
	}
	selected := e.from == nil || e.inRange || at(e.from)
	switch {
	case e.to == nil || !selected:
	case e.to.pattern == nil:
		e.inRange = number < cmp.Or(e.to.number, last)
	default:
		e.inRange = !e.inRange || !at(e.to)
	}
	return selected != e.negated
}

// substitute applies an s command to a line, and reports whether the pattern matched. It fails if the line could grow
// larger than the process may hold.
func (e *sedCommand) substitute(c *Call, line string) (string, bool, error) {
	match := e.pattern.FindStringSubmatchIndex(line)
	if match == nil {
		return line, false, nil
	}
	matches := 1
	if e.all {
		// This counts the matches without making a list of them, which could be far larger than the line.
		matches = len(e.pattern.ReplaceAllLiteralString(line, "x")) - len(e.pattern.ReplaceAllLiteralString(line, ""))
	}
	// Each reference to a group can repeat the whole line.
	if err := c.CheckSize(len(line)*(1+strings.Count(e.text, "${")) + matches*len(e.text)); err != nil {
		return "", false, err
	}
	if e.all {
		return e.pattern.ReplaceAllString(line, e.text), true, nil
	}
	return string(e.pattern.ExpandString([]byte(line[:match[0]]), e.text, line, match)) + line[match[1]:], true, nil
}

// runSedScript returns what the commands make of a text.
func runSedScript(c *Call, commands []sedCommand, text string) (edited string, err error) {
	var out strings.Builder
	lines := splitLines(text)
	quit := false
	for i := 0; i < len(lines) && !quit; i++ {
		line := lines[i]
		deleted := false
		appended := ""
		for j := 0; j < len(commands) && !deleted && !quit; j++ {
			e := &commands[j]
			if !e.selects(line, i+1, len(lines)) {
				continue
			}
			changed := false
			switch e.verb {
			case 's':
				line, changed, err = e.substitute(c, line)
				if err != nil {
					return "", err
				}
			case 'a':
				appended += e.text + "\n"
			case 'i', 'c':
				if e.verb == 'i' || !e.inRange { // a range is changed once, at its end
					out.WriteString(e.text + "\n")
				}
			}
			if e.verb == 'p' || changed && e.prints {
				out.WriteString(line + "\n")
			}
			deleted = e.verb == 'd' || e.verb == 'c'
			quit = e.verb == 'q'
			if err := c.CheckSize(out.Len()); err != nil {
				return "", err
			}
		}
		if !c.Has("n") && !deleted {
			out.WriteString(line + "\n")
		}
		out.WriteString(appended)
		if err := c.CheckSize(out.Len()); err != nil {
			return "", err
		}
	}
	return out.String(), c.Allocate(out.Len())
}

func sed(c *Call) error {
	scripts, files := c.options["e"], c.Operands
	if len(scripts) == 0 && len(files) > 0 {
		scripts, files = files[:1], files[1:]
	}
	parser := sedParser{rest: strings.Join(scripts, "\n"), extended: c.Has("E"), failed: len(scripts) == 0}
	var commands []sedCommand
	const separators = "; \t\n"
	parser.takeAny(separators)
	for parser.rest != "" && !parser.failed {
		commands = append(commands, parser.command())
		parser.takeAny(separators)
	}
	if parser.failed {
		return c.UnsupportedUsage()
	}
	if !c.Has("i") {
		edited, err := runSedScript(c, commands, c.allInput(files))
		if err == nil {
			_, err = io.WriteString(c.Stdout, edited)
		}
		return err
	}
	c.Operands = files
	return c.eachOperand(func(name string) error {
		text, err := c.Files.ReadFile(name)
		if err != nil {
			return err
		}
		text, err = runSedScript(c, slices.Clone(commands), text) // each file starts outside any range
		if err != nil {
			return err
		}
		return c.Files.WriteFile(name, text)
	})
}
