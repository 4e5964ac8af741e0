package shell

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"mvdan.cc/sh/v3/syntax"
)

// runShell implements the program sh.
func runShell(p *Process) error {
	sh := newShell(p)
	defer p.releaseTo(&sh.stateMemory, 0)
	args, flags, err := sh.setOptions(p.Args[1:], "cils")
	if err != nil {
		return err
	}
	sh.isDash = p.system.ShIsDash && sh.name != "bash"
	p.endsOnInterrupt.Store(len(args) > 0 && !strings.Contains(flags, "s"))
	switch {
	case strings.Contains(flags, "c") && len(args) == 0:
		return errors.New("-c requires an argument")
	case strings.Contains(flags, "c"):
		if len(args) > 1 {
			sh.name, sh.params = args[1], args[2:]
		}
		sh.eval(args[0])
	case len(args) > 0 && !strings.Contains(flags, "s"):
		sh.name, sh.params = args[0], args[1:]
		sh.source(args[0])
	default:
		sh.params = args
		sh.runStdin()
	}
	return StatusError(sh.finish())
}

// maxStackFrames is far more than the deepest calls of functions need, and far less than would overflow Go's stack.
const maxStackFrames = 20_000

// parse parses a script, and refuses one that is nested deeply enough to overflow the stack.
func parse(script string) (*syntax.File, error) {
	source := strings.NewReader(script)
	// mvdan.cc/sh/v3/syntax/parser.go calls itself for each level of nesting, with no limit. It reads a kilobyte at
	// a time, so each read is a chance to check the depth of the stack.
	return syntax.NewParser().Parse(readFunc(func(b []byte) (int, error) {
		if runtime.Callers(maxStackFrames, make([]uintptr, 1)) > 0 {
			return 0, errors.New("too deeply nested")
		}
		return source.Read(b)
	}), "")
}

// source runs the script in a file, in this shell.
func (sh *shell) source(file string) {
	sh.p.RequireFile(file)
	script, err := sh.p.Files.ReadFile(file)
	if err != nil {
		sh.abort(fmt.Errorf("can't open '%s': %w", file, err))
		return
	}
	sh.eval(script)
}

// eval parses a script and runs it in this shell.
func (sh *shell) eval(script string) {
	defer sh.p.releaseTo(&sh.p.scratch, sh.p.scratch.bytes)
	if sh.p.charge(&sh.p.scratch, syntaxCost*int64(len(script))) != nil {
		return
	}
	file, err := parse(script)
	if err != nil {
		sh.p.NoteGuess("a script that cannot be parsed here")
		sh.abort(fmt.Errorf("syntax error: %w", err))
		return
	}
	if sh.p.job.Strictness > Lenient && sh.namesUnsimulatedProgram(file) {
		sh.p.job.needsImage.Store(true)
	}
	sh.nested(func() { sh.list(file.Stmts) })
}

// namesUnsimulatedProgram reports whether a script calls a program that is not simulated. Such a script was written
// for an application's image, and not for a plain toolbox such as busybox.
func (sh *shell) namesUnsimulatedProgram(file *syntax.File) bool {
	called, defined := sets.New[string](), sets.New[string]()
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			defined.Insert(node.Name.Value)
		case *syntax.CallExpr:
			if args := node.Args; len(args) > 1 && args[0].Lit() == "exec" {
				called.Insert(args[1].Lit())
			} else if len(args) > 0 {
				called.Insert(args[0].Lit())
			}
		}
	}
	return slices.ContainsFunc(called.Difference(defined).UnsortedList(), func(name string) bool {
		isKnown := builtin(name) != nil || sh.p.system.HasProgram(name) || isFile(sh.p.Files, name)
		return name != "" && !isKnown && !sh.p.system.LacksProgram(name, sh.p.Env, sh.p.Files.Dir)
	})
}

// runStdin runs commands as they come on standard input. On a terminal it prompts, and survives errors and interrupts.
func (sh *shell) runStdin() {
	own := sh.p
	terminal, interactive := own.stdio.In.(*Terminal)
	for more := true; more && !sh.halted(); {
		if !interactive {
			more = sh.runNext(func(bool) (string, error) { return readLine(own.Stdin) })
			continue
		}
		// Each command has a process of its own, for an interrupt to kill.
		sh.p = own.child(own.ctx, 0, own.Args, own.stdio)
		previous := terminal.setForeground(sh.p)
		sh.status = sh.p.run(func() int {
			more = sh.runNext(func(continued bool) (string, error) {
				return readLine(readFunc(func(b []byte) (int, error) {
					return terminal.readWithPrompt(sh.p.ctx, sh.prompt(continued), b)
				}))
			})
			return sh.status
		})
		terminal.setForeground(previous)
		own.Files = sh.p.Files // keeps the directory that cd has chosen
		sh.p = own
		if sh.flow != flowExit {
			sh.flow = flowNormal
		}
	}
}

// runNext reads lines until they make a whole command, and runs that. It returns false at the end of the input.
func (sh *shell) runNext(next func(continued bool) (string, error)) bool {
	script := ""
	for {
		line, readErr := next(script != "")
		script += line
		if err := sh.p.CheckSize(syntaxCost * len(script)); err != nil {
			return true
		}
		if sh.p.ctx.Err() != nil {
			return true
		}
		_, parseErr := parse(script)
		incomplete := syntax.IsIncomplete(parseErr) || strings.HasSuffix(line, "\\\n")
		if readErr != nil || !incomplete {
			sh.eval(script)
			return readErr == nil
		}
	}
}

// optionLetters has the letter of each option of set -o that is simulated.
var optionLetters = map[string]rune{
	"errexit": 'e', "nounset": 'u', "xtrace": 'x', "noglob": 'f', "allexport": 'a', "pipefail": pipefail,
}

func (sh *shell) prompt(continued bool) string {
	if continued {
		return "> "
	}
	sign := "$"
	if sh.p.system.UID == 0 {
		sign = "#"
	}
	return fmt.Sprintf("%s:%s %s ", sh.p.system.Hostname, sh.p.Files.Dir, sign)
}

// setOptions applies the leading options of args as set does, and returns the arguments after them. It also accepts
// the letters in others, and returns those that it found.
func (sh *shell) setOptions(args []string, others string) (rest []string, found string, err error) {
	for len(args) > 0 && len(args[0]) > 1 && strings.ContainsAny(args[0][:1], "+-") {
		word := args[0]
		args = args[1:]
		if word == "--" {
			break
		}
		for _, letter := range word[1:] {
			if letter == 'o' && len(args) > 0 {
				letter = optionLetters[args[0]]
				args = args[1:]
			}
			switch {
			case strings.ContainsRune(others, letter):
				found += string(letter)
			case !slices.Contains(slices.Collect(maps.Values(optionLetters)), letter):
				return nil, "", sh.p.Unsupported("this option of the shell")
			default:
				sh.options[letter] = word[0] == '-'
			}
		}
	}
	return args, found, nil
}
