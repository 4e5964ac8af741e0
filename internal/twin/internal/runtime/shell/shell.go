package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"syscall"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// pipefail stands for that option in shell.options. It is the one option that has no letter.
const pipefail = '|'

// flow says whether a shell goes on with the next command, or else why it leaves the commands that it is in.
type flow int

const (
	flowNormal flow = iota
	flowBreak
	flowContinue
	flowReturn
	flowExit
	// flowAbort is an exit for an error, which an interactive shell survives.
	flowAbort
)

// shell is the state of an interpreter. A subshell has a copy.
type shell struct {
	// isDash is set if the shell stands for dash. See System.ShIsDash.
	isDash bool

	p *Process
	// pid is $$, which a subshell keeps.
	pid     int
	name    string
	params  []string
	vars    map[string]expand.Variable
	funcs   map[string]*syntax.Stmt
	options map[rune]bool
	files   descriptors
	// shadowed has the variables that the running function's local variables hide.
	shadowed map[string]expand.Variable
	// stateMemory is the memory of the shell's variables and functions.
	stateMemory account

	status int
	flow   flow
	// loops is how many loops the shell is in, and levels is how many of them a break has yet to leave.
	loops, levels int
	// conditionDepth is above zero while a condition runs, whose failure is no reason for set -e to exit.
	conditionDepth int
	// changes counts the changes of state that may make a loop's next round differ from its last.
	changes  int
	children []*Process
	// lastJob is $!, which a subshell keeps.
	lastJob int
}

func newShell(p *Process) *shell {
	sh := &shell{
		p: p, pid: p.PID, name: path.Base(p.Args[0]), files: descriptorsOf(p.stdio),
		vars: map[string]expand.Variable{}, funcs: map[string]*syntax.Stmt{}, options: map[rune]bool{},
	}
	for name, v := range expand.ListEnviron(p.Env...).Each {
		if sh.store(name, v) != nil {
			break
		}
	}
	return sh
}

// subshell returns a copy of the shell in a new process, and a function that runs main there.
func (sh *shell) subshell(ctx context.Context, main func(*shell)) (sub *shell, run func() int) {
	sh.p.work((len(sh.vars) + len(sh.funcs)) / variablesPerUnit)
	copied := *sh
	sub = &copied
	sub.vars = maps.Clone(sh.vars)
	sub.funcs = maps.Clone(sh.funcs)
	sub.options = maps.Clone(sh.options)
	sub.shadowed = maps.Clone(sh.shadowed)
	inherited := sh.stateMemory.bytes
	sub.stateMemory = account{}
	sub.children = nil
	sub.p = sh.p.child(ctx, 0, sh.p.Args, sh.files.stdio())
	return sub, func() int {
		return sub.p.run(func() int {
			defer sub.p.releaseTo(&sub.stateMemory, 0)
			// The subshell may outlive its parent, so it is charged for the variables that it inherits.
			if sub.p.charge(&sub.stateMemory, inherited) != nil {
				return 1
			}
			if sub.p.system.isFull() {
				sub.abort(fmt.Errorf("can't fork: %w", syscall.EAGAIN))
			} else {
				sub.nested(func() { main(sub) })
			}
			return sub.finish()
		})
	}
}

// nested calls run one level of recursion deeper, unless that exceeds the limit on depth or on memory.
func (sh *shell) nested(run func()) {
	p := sh.p
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxDepth {
		sh.abort(errors.New("too deeply nested"))
		return
	}
	if p.charge(&p.scratch, nestingCost) == nil {
		run()
	}
}

// finish runs the trap on exit, and returns the shell's status.
func (sh *shell) finish() int {
	sh.flow = flowNormal
	sh.p.traps.catch(onExit)
	sh.runTraps()
	return sh.status
}

// runTraps runs the actions of the signals that have been caught. The status is kept, unless an action exits.
func (sh *shell) runTraps() {
	for _, action := range sh.p.traps.take() {
		status, previousFlow := sh.status, sh.flow
		sh.flow = flowNormal
		sh.eval(action)
		if sh.flow == flowNormal {
			sh.status, sh.flow = status, previousFlow
		}
	}
}

// halted reports whether the shell must skip the next command.
func (sh *shell) halted() bool { return sh.flow != flowNormal || sh.p.ctx.Err() != nil }

func (sh *shell) stdout() io.Writer { return sh.p.writer(sh.files[1].out) }
func (sh *shell) stderr() io.Writer { return sh.p.writer(sh.files[2].out) }

func (sh *shell) printError(err error) {
	fmt.Fprintf(sh.stderr(), "%s: %s\n", sh.name, errorText(err))
}

// abort prints an error and ends the script.
func (sh *shell) abort(err error) {
	sh.printError(err)
	sh.status = statusUsage
	sh.flow = flowAbort
}

func (sh *shell) list(statements []*syntax.Stmt) {
	for _, statement := range statements {
		if sh.halted() {
			return
		}
		sh.statement(statement)
	}
}

func (sh *shell) statement(s *syntax.Stmt) {
	defer sh.p.releaseTo(&sh.p.scratch, sh.p.scratch.bytes)
	sh.p.work(1)
	switch {
	case s.Background:
		sh.p.awaitJob()
		sub, run := sh.subshell(sh.p.job.ctx, func(sub *shell) { sub.runRedirected(s, true) })
		sub.files[0].in = nil
		sh.children = append(sh.children[max(0, len(sh.children)-maxProcesses):], sub.p)
		sh.status = 0
		sh.lastJob = sub.p.PID
		go run()
	case s.Negated:
		sh.runCondition(func() { sh.runRedirected(s, false) })
		if sh.flow == flowNormal {
			sh.status = statusOf(sh.status != 0)
		}
	default:
		sh.runRedirected(s, false)
		errexitApplies := sh.options['e'] && sh.conditionDepth == 0
		if sh.status != 0 && errexitApplies && sh.flow == flowNormal && triggersErrexit(s.Cmd) {
			sh.flow = flowExit
		}
	}
	sh.runTraps()
}

// triggersErrexit reports whether set -e applies to a command's own status. It does not if that is the status of a
// statement inside the command, which has had its own check.
func triggersErrexit(command syntax.Command) bool {
	switch c := command.(type) {
	case *syntax.BinaryCmd:
		return c.Op == syntax.Pipe || c.Op == syntax.PipeAll
	case *syntax.Block, *syntax.IfClause, *syntax.WhileClause, *syntax.ForClause, *syntax.CaseClause:
		return false
	}
	return true
}

func statusOf(success bool) int {
	if success {
		return 0
	}
	return 1
}

// runCondition calls run with set -e suspended, and reports whether the status is then 0.
func (sh *shell) runCondition(run func()) bool {
	sh.conditionDepth++
	defer func() { sh.conditionDepth-- }()
	run()
	return sh.status == 0
}

// command runs a command. If last is set it is the last thing that the process does, and a program takes its place.
func (sh *shell) command(command syntax.Command, last bool) {
	switch c := command.(type) {
	case nil:
		sh.status = 0
	case *syntax.CallExpr:
		sh.call(c, last)
	case *syntax.Block:
		sh.list(c.Stmts)
	case *syntax.Subshell:
		_, run := sh.subshell(sh.p.ctx, func(sub *shell) { sub.list(c.Stmts) })
		sh.status = run()
	case *syntax.BinaryCmd:
		if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
			sh.pipe(c)
		} else {
			sh.andOr(c)
		}
	case *syntax.IfClause:
		sh.ifClause(c)
	case *syntax.WhileClause:
		sh.while(c)
	case *syntax.ForClause:
		sh.forEach(c)
	case *syntax.CaseClause:
		sh.caseClause(c)
	case *syntax.FuncDecl:
		sh.define(c.Name.Value, c.Body)
	case *syntax.DeclClause:
		sh.declare(c)
	case *syntax.ArithmCmd:
		sh.setStatus(sh.arithmetic(c.X) != 0)
	case *syntax.LetClause:
		for _, expr := range c.Exprs {
			sh.setStatus(sh.arithmetic(expr) != 0)
		}
	case *syntax.TestClause:
		sh.setStatus(sh.evalTestExpr(c.X))
	default:
		sh.abort(sh.p.Unsupported("this shell syntax"))
	}
}

// andOr runs a && b, or a || b.
func (sh *shell) andOr(c *syntax.BinaryCmd) {
	succeeded := sh.runCondition(func() { sh.statement(c.X) })
	if succeeded == (c.Op == syntax.AndStmt) && !sh.halted() {
		sh.statement(c.Y)
	}
}

// ifClause runs the first branch whose condition succeeds. The parser gives else as a branch with no condition.
func (sh *shell) ifClause(c *syntax.IfClause) {
	for branch := c; branch != nil; branch = branch.Else {
		taken := len(branch.Cond) == 0 || sh.runCondition(func() { sh.list(branch.Cond) })
		if taken || sh.halted() {
			sh.list(branch.Then)
			return
		}
		sh.status = 0
	}
}

// define makes a function, or with no body removes one.
func (sh *shell) define(name string, body *syntax.Stmt) {
	cost := func(body *syntax.Stmt) int64 {
		if body == nil {
			return 0
		}
		return variableCost + syntaxCost*int64(body.End().Offset()-body.Pos().Offset())
	}
	if sh.p.charge(&sh.stateMemory, cost(body)-cost(sh.funcs[name])) != nil {
		return
	}
	if body == nil {
		delete(sh.funcs, name)
	} else {
		sh.funcs[name] = body
	}
	sh.status = 0
}

// setStatus sets the status to that of a condition, unless evaluating the condition has aborted the script.
func (sh *shell) setStatus(yes bool) {
	if sh.flow == flowNormal {
		sh.status = statusOf(yes)
	}
}

// pipe runs both sides of a pipe in subshells, and waits for both.
func (sh *shell) pipe(c *syntax.BinaryCmd) {
	pipe := NewPipe()
	left, runLeft := sh.subshell(sh.p.ctx, func(sub *shell) { sub.runRedirected(c.X, true) })
	right, runRight := sh.subshell(sh.p.ctx, func(sub *shell) { sub.runRedirected(c.Y, true) })
	left.files[1].out = pipe
	right.files[0].in = pipe
	if c.Op == syntax.PipeAll {
		left.files[2].out = pipe
	}
	go func() {
		defer pipe.Close()
		runLeft()
	}()
	sh.status = runRight()
	pipe.Close()
	<-left.p.done
	if sh.status == 0 && sh.options[pipefail] {
		sh.status = left.p.status
	}
}

func (sh *shell) caseClause(c *syntax.CaseClause) {
	word := sh.literal(c.Word)
	sh.setStatus(true)
	for _, item := range c.Items {
		if slices.ContainsFunc(item.Patterns, func(p *syntax.Word) bool { return sh.matches(word, p) }) {
			if item.Op != syntax.Break {
				sh.abort(sh.p.Unsupported("a case that falls through"))
			}
			sh.list(item.Stmts)
			return
		}
	}
}
