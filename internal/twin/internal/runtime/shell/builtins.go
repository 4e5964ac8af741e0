package shell

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/expand"
)

// builtin returns the builtin of a name, or nil. Only commands that need the shell's own state are builtins:
// echo and test, for instance, are programs.
func builtin(name string) func(*shell, []string) error {
	switch name {
	case ":", "umask", "ulimit", "hash":
		return func(*shell, []string) error { return nil }
	case "exit":
		return func(sh *shell, args []string) error { return sh.exitOrReturn(flowExit, args) }
	case "return":
		return func(sh *shell, args []string) error { return sh.exitOrReturn(flowReturn, args) }
	case "break":
		return func(sh *shell, args []string) error { return sh.breakOrContinue(flowBreak, args) }
	case "continue":
		return func(sh *shell, args []string) error { return sh.breakOrContinue(flowContinue, args) }
	case "eval":
		return func(sh *shell, args []string) error {
			sh.eval(strings.Join(args, " "))
			return StatusError(sh.status)
		}
	case ".", "source":
		return (*shell).dot
	case "exec":
		return (*shell).execBuiltin
	case "command":
		return (*shell).commandBuiltin
	case "type":
		return (*shell).typeBuiltin
	case "cd":
		return (*shell).cd
	case "set":
		return (*shell).set
	case "unset":
		return (*shell).unset
	case "shift":
		return (*shell).shift
	case "read":
		return (*shell).read
	case "trap":
		return (*shell).trap
	case "wait":
		return (*shell).wait
	}
	return nil
}

// numberArg returns the first argument as a number, or fallback if there are no arguments.
func numberArg(args []string, fallback int) (int, error) {
	if len(args) == 0 {
		return fallback, nil
	}
	n, err := strconv.Atoi(args[0])
	if err != nil {
		return 0, fmt.Errorf("illegal number: %s", args[0])
	}
	return n, nil
}

func (sh *shell) exitOrReturn(how flow, args []string) error {
	sh.flow = how
	status, err := numberArg(args, sh.status)
	if err != nil {
		return err
	}
	return StatusError(status & 0xff)
}

func (sh *shell) breakOrContinue(how flow, args []string) error {
	levels, err := numberArg(args, 1)
	if err == nil && sh.loops > 0 {
		sh.flow = how
		sh.levels = min(levels, sh.loops)
	}
	return err
}

// dot is the builtins . and source.
func (sh *shell) dot(args []string) error {
	if len(args) == 0 {
		return errors.New("a file is required")
	}
	sh.source(args[0])
	if sh.flow == flowReturn {
		sh.flow = flowNormal
	}
	return StatusError(sh.status)
}

func (sh *shell) execBuiltin(args []string) error {
	if len(args) == 0 {
		return nil
	}
	sh.execute(args, true)
	return StatusError(sh.status)
}

func (sh *shell) commandBuiltin(args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case args[0] == "-v" || args[0] == "-V":
		return sh.typeBuiltin(args[1:])
	}
	sh.execute(args, false)
	return StatusError(sh.status)
}

// typeBuiltin is type and command -v.
func (sh *shell) typeBuiltin(names []string) (err error) {
	for _, name := range names {
		if builtin(name) != nil || sh.funcs[name] != nil {
			fmt.Fprintln(sh.stdout(), name)
			continue
		}
		sh.execute([]string{"which", name}, false)
		if sh.status != 0 {
			err = ExitStatus(statusNotFound)
		}
	}
	return err
}

func (sh *shell) cd(args []string) error {
	dir := sh.vars["HOME"].Str
	if len(args) > 0 {
		dir = args[0]
		if dir == "-" {
			dir = sh.vars["OLDPWD"].Str
		}
	}
	info, err := sh.p.Files.Stat(dir)
	if err == nil && !info.IsDir() {
		err = syscall.ENOTDIR
	}
	if err != nil {
		return fmt.Errorf("can't cd to %s: %w", dir, err)
	}
	sh.setString("OLDPWD", sh.p.Files.Dir)
	sh.p.Files.Dir = sh.p.Files.Abs(dir)
	return nil
}

func (sh *shell) set(args []string) error {
	if len(args) == 0 {
		return sh.commandBuiltin([]string{"env"})
	}
	params, _, err := sh.setOptions(args, "")
	if len(params) > 0 || args[len(args)-1] == "--" {
		sh.params = params
		sh.changes++
	}
	return err
}

// unset removes every variable or function that it can, and returns the first failure.
func (sh *shell) unset(args []string) (err error) {
	for _, name := range args {
		if args[0] == "-f" {
			sh.define(name, nil)
			continue
		}
		unsetErr := environment{sh}.Set(name, expand.Variable{})
		if err == nil {
			err = unsetErr
		}
	}
	return err
}

func (sh *shell) shift(args []string) error {
	n, err := numberArg(args, 1)
	if err != nil {
		return err
	}
	if n < 0 || n > len(sh.params) {
		return ExitStatus(1)
	}
	sh.params = sh.params[n:]
	sh.changes++
	return nil
}

func (sh *shell) read(args []string) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	raw := flags.BoolP("r", "r", false, "")
	prompt := flags.StringP("p", "p", "", "")
	if flags.Parse(args) != nil {
		return sh.p.Unsupported("this option of read")
	}
	names := flags.Args()
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	fmt.Fprint(sh.stderr(), *prompt)
	line, err := readLine(sh.p.reader(sh.files[0].in))
	values := expand.ReadFields(sh.expansion(), strings.TrimSuffix(line, "\n"), len(names), *raw)
	values = append(values, make([]string, len(names))...) // a name without a field becomes empty
	for i, name := range names {
		sh.setString(name, values[i])
	}
	if err != nil {
		return ExitStatus(1)
	}
	sh.changes++
	return nil
}

func (sh *shell) trap(args []string) error {
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	for _, name := range args[min(1, len(args)):] {
		signal, err := ParseSignal(name)
		if err != nil {
			return sh.p.Unsupported("a trap on this signal")
		}
		sh.p.traps.set(signal, args[0])
	}
	return nil
}

// wait waits for the background jobs with the given PIDs, or for all. A trapped signal ends it early.
func (sh *shell) wait(pids []string) (err error) {
	for _, child := range sh.children {
		if len(pids) > 0 && !slices.Contains(pids, strconv.Itoa(child.PID)) {
			continue
		}
		for ended := false; !ended; {
			if signal, ok := sh.p.traps.caught(); ok {
				return ExitStatus(signal.status())
			}
			select {
			case <-child.done:
				ended = true
			case <-sh.p.traps.raised:
			case <-sh.p.ctx.Done():
				return nil
			}
		}
		if len(pids) > 0 {
			err = StatusError(child.status)
		}
	}
	return err
}
