package busybox

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// found is a file that find has come to.
type found struct {
	name string
	info fs.FileInfo
}

// findExpression is a test or an action of find.
type findExpression func(found) bool

// finder parses the expression of one find, and keeps what it has to do at the end.
type finder struct {
	*Call
	// words has the part of the expression that is not yet parsed.
	words              []string
	minDepth, maxDepth int
	hasAction, isBad   bool
	// depthFirst is set if a directory comes after its files, so that it can be deleted.
	depthFirst bool
	// atEnd has the commands of -exec that end in +.
	atEnd []func()
}

// find implements that program, with the usual tests, operators and actions.
func find(c *Call) error {
	start := slices.IndexFunc(c.Operands, func(word string) bool {
		return strings.HasPrefix(word, "-") || word == "!" || word == "("
	})
	f := &finder{Call: c, maxDepth: math.MaxInt}
	if start >= 0 {
		c.Operands, f.words = c.Operands[:start], c.Operands[start:]
	}
	if len(c.Operands) == 0 {
		c.Operands = []string{"."}
	}
	matches := f.parseAlternatives()
	if f.isBad || len(f.words) > 0 {
		return c.UnsupportedUsage()
	}
	err := c.eachOperand(func(root string) error {
		files, err := f.list(root)
		for _, file := range files {
			if matches(file) && !f.hasAction {
				c.Println(file.name)
			}
		}
		return err
	})
	for _, run := range f.atEnd {
		run()
	}
	return err
}

// list returns the files at and below root that are within the depths. It does so before any action changes them.
func (f *finder) list(root string) (files []found, err error) {
	depthOf := func(name string) int { return strings.Count(strings.TrimSuffix(f.Files.Abs(name), "/"), "/") }
	err = f.Files.Walk(root, func(name string, info fs.FileInfo) error {
		if depth := depthOf(name) - depthOf(root); f.minDepth <= depth && depth <= f.maxDepth {
			files = append(files, found{name, info})
		}
		return nil
	})
	if f.depthFirst {
		slices.Reverse(files)
	}
	return files, err
}

// take consumes the next word if it is one of words.
func (f *finder) take(words ...string) bool {
	if len(f.words) == 0 || !slices.Contains(words, f.words[0]) {
		return false
	}
	f.words = f.words[1:]
	return true
}

// next consumes a word that must be there.
func (f *finder) next() string {
	if len(f.words) == 0 {
		f.isBad = true
		return ""
	}
	word := f.words[0]
	f.words = f.words[1:]
	return word
}

func (f *finder) parseAlternatives() findExpression {
	alternatives := []findExpression{f.parseSequence()}
	for f.take("-o", "-or") {
		alternatives = append(alternatives, f.parseSequence())
	}
	return func(file found) bool {
		return slices.ContainsFunc(alternatives, func(holds findExpression) bool { return holds(file) })
	}
}

func (f *finder) parseSequence() findExpression {
	var terms []findExpression
	for len(f.words) > 0 && !f.isBad && !slices.Contains([]string{"-o", "-or", ")"}, f.words[0]) {
		if !f.take("-a", "-and") {
			terms = append(terms, f.parseTerm())
		}
	}
	return func(file found) bool {
		return !slices.ContainsFunc(terms, func(holds findExpression) bool { return !holds(file) })
	}
}

func always(found) bool { return true }

func (f *finder) parseTerm() findExpression {
	switch word := f.next(); word {
	case "!", "-not":
		holds := f.parseTerm()
		return func(file found) bool { return !holds(file) }
	case "(":
		inner := f.parseAlternatives()
		f.isBad = f.isBad || !f.take(")")
		return inner
	case "-maxdepth":
		f.maxDepth = f.parseNumber()
	case "-mindepth":
		f.minDepth = f.parseNumber()
	case "-name", "-iname", "-path":
		return nameTest(word, f.next())
	case "-type":
		kind := f.next()
		return func(file found) bool { return kind == "d" && file.info.IsDir() || kind == "f" && !file.info.IsDir() }
	case "-print", "-delete", "-exec":
		f.hasAction = true
		return f.parseAction(word)
	default:
		f.isBad = true
	}
	return always
}

func (f *finder) parseNumber() int {
	number, err := strconv.Atoi(f.next())
	f.isBad = f.isBad || err != nil
	return number
}

func nameTest(test, pattern string) findExpression {
	return func(file found) bool {
		pattern, name := pattern, path.Base(file.name)
		switch test {
		case "-iname":
			pattern, name = strings.ToLower(pattern), strings.ToLower(name)
		case "-path": // here a wildcard also matches a slash
			pattern, name = strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(file.name, "/", "\x00")
		}
		matches, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return matches
	}
}

func (f *finder) parseAction(action string) findExpression {
	switch action {
	case "-print":
		return func(file found) bool { f.Println(file.name); return true }
	case "-delete":
		f.depthFirst = true
		return f.delete
	}
	var command []string
	for !f.isBad && !f.take(";") {
		if len(command) > 1 && command[len(command)-1] == "{}" && f.take("+") {
			return f.execOnce(command[:len(command)-1])
		}
		command = append(command, f.next())
	}
	f.isBad = f.isBad || len(command) == 0
	return func(file found) bool {
		line := slices.Clone(command)
		for i := range line {
			if err := f.CheckSize(len(line) * strings.Count(line[i], "{}") * len(file.name)); err != nil {
				return false
			}
			line[i] = strings.ReplaceAll(line[i], "{}", file.name)
		}
		return f.run(line...) == nil
	}
}

// execOnce returns the action that runs a command at the end, with all the files as further arguments.
func (f *finder) execOnce(command []string) findExpression {
	var names []string
	f.atEnd = append(f.atEnd, func() {
		if len(names) > 0 && f.run(slices.Concat(command, names)...) != nil {
			f.failed = true
		}
	})
	return func(file found) bool {
		names = append(names, file.name)
		return true
	}
}

func (f *finder) delete(file found) bool {
	var err error = syscall.ENOTEMPTY
	if entries, _ := f.Files.ReadDir(file.name); !file.info.IsDir() || len(entries) == 0 {
		err = f.Files.Remove(file.name)
	}
	if err != nil {
		f.reportError(&fs.PathError{Op: "cannot delete", Path: file.name, Err: err})
	}
	return err == nil
}
