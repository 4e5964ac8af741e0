package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// call runs a simple command. Its assignments last only for the command, unless there is nothing but assignments.
// If last is set, a program may take the shell's place.
func (sh *shell) call(c *syntax.CallExpr, last bool) {
	args := sh.fields(c.Args...)
	if len(args) == 0 && !slices.ContainsFunc(c.Assigns, hasCommandSubstitution) {
		defer sh.setStatus(true)
	}
	for _, a := range c.Assigns {
		if len(args) == 0 {
			sh.assign(a)
			continue
		}
		defer sh.restore(a.Name.Value, sh.vars[a.Name.Value], sh.changes)
		sh.assign(a)
		sh.updateVariable(a.Name.Value, func(v *expand.Variable) { v.Exported = true })
	}
	if len(args) == 0 || sh.halted() {
		return
	}
	if sh.options['x'] {
		fmt.Fprintln(sh.stderr(), "+", strings.Join(args, " "))
	}
	if body := sh.funcs[args[0]]; body != nil {
		sh.callFunction(body, args[1:])
	} else {
		sh.execute(args, last)
	}
}

// hasCommandSubstitution reports whether an assignment runs a command, whose status is then the assignment's.
func hasCommandSubstitution(a *syntax.Assign) bool {
	for node := range syntax.Preorder(a) {
		if _, ok := node.(*syntax.CmdSubst); ok {
			return true
		}
	}
	return false
}

func (sh *shell) callFunction(body *syntax.Stmt, params []string) {
	outerParams, outerShadowed, outerLoops := sh.params, sh.shadowed, sh.loops
	sh.params = params
	sh.shadowed = map[string]expand.Variable{}
	sh.loops = 0
	sh.nested(func() { sh.statement(body) })
	if sh.flow == flowReturn {
		sh.flow = flowNormal
	}
	for name, outer := range sh.shadowed {
		_ = sh.p.charge(&sh.stateMemory, -costOf(name, outer)) // giving memory back cannot fail
		_ = sh.store(name, outer)                              // if this fails the process has been ended
	}
	sh.params, sh.shadowed, sh.loops = outerParams, outerShadowed, outerLoops
}

// execute runs a builtin or a program, and sets the status. If replace is set, a program takes the shell's place.
func (sh *shell) execute(args []string, replace bool) {
	if run := builtin(args[0]); run != nil {
		err := run(sh, args[1:])
		if status, ok := errors.AsType[ExitStatus](err); ok || err == nil {
			sh.status = int(status)
			return
		}
		sh.printError(fmt.Errorf("%s: %w", args[0], err))
		sh.status = 1
		return
	}
	if sh.isDash && args[0] == "echo" {
		args = slices.Insert(slices.Clone(args), 1, "-e")
	}
	p := sh.p
	if replace {
		p.traps.reset()
		p.endsOnInterrupt.Store(false)
		p.Env = sh.environment()
		sh.flow = flowExit
		p.setCommand(args, sh.files.stdio())
		sh.status = p.exec()
		return
	}
	p = p.child(p.ctx, 0, args, sh.files.stdio())
	p.Env = sh.environment()
	sh.status = p.run(p.exec)
}
