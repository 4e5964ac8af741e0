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

// pipefail is the one option that has no letter.
const pipefail = '|'

// flow is why a shell leaves the commands that it is in.
type flow int

const (
	flowNormal flow = iota
	flowBreak
	flowContinue
	flowReturn
	flowExit
	// flowAbort is exiting for an error, which an interactive shell survives.
	flowAbort
)

// shell is the state of an interpreter. A subshell has a copy.
type shell struct {
	p *Process
	// pid is $$, which a subshell keeps.
	pid     int
	name    string
	params  []string
	vars    map[string]expand.Variable
	funcs   map[string]*syntax.Stmt
	options map[rune]bool
	files   descriptors
	// shadowed has what the running function's local variables hide.
	shadowed map[string]expand.Variable
	// stateMemory is the memory of its variables and functions.
	stateMemory account

	status int
	flow   flow
	// loops is how many it is in, and levels how many of them a break has yet to leave.
	loops, levels int
	// conditionDepth is above zero while a failure is an answer, and no reason for set -e to exit.
	conditionDepth int
	// changes counts what may make a loop's next round differ from its last.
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
	sub.vars, sub.funcs, sub.options, sub.shadowed = maps.Clone(sh.vars), maps.Clone(sh.funcs), maps.Clone(sh.options), maps.Clone(sh.shadowed)
	inherited := sh.stateMemory.bytes
	sub.stateMemory = account{}
	sub.children, sub.p = nil, sh.p.child(ctx, 0, sh.p.Args, sh.files.stdio())
	return sub, func() int {
		return sub.p.run(func() int {
			defer sub.p.releaseTo(&sub.stateMemory, 0)
			// It may come to be the only one that holds what it inherits.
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

func (sh *shell) runTraps() {
	for _, action := range sh.p.traps.take() {
		status, was := sh.status, sh.flow
		sh.flow = flowNormal
		if sh.eval(action); sh.flow == flowNormal {
			sh.status, sh.flow = status, was
		}
	}
}

func (sh *shell) halted() bool { return sh.flow != flowNormal || sh.p.ctx.Err() != nil }

func (sh *shell) stdout() io.Writer { return sh.p.writer(sh.files[1].out) }
func (sh *shell) stderr() io.Writer { return sh.p.writer(sh.files[2].out) }

func (sh *shell) printError(err error) {
	fmt.Fprintf(sh.stderr(), "%s: %s\n", sh.name, errorText(err))
}

func (sh *shell) abort(err error) {
	sh.printError(err)
	sh.status, sh.flow = statusUsage, flowAbort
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
		sh.status, sh.lastJob = 0, sub.p.PID
		go run()
	case s.Negated:
		sh.runCondition(func() { sh.runRedirected(s, false) })
		if sh.flow == flowNormal {
			sh.status = statusOf(sh.status != 0)
		}
	default:
		if sh.runRedirected(s, false); sh.status != 0 && sh.options['e'] && sh.conditionDepth == 0 && sh.flow == flowNormal && triggersErrexit(s.Cmd) {
			sh.flow = flowExit
		}
	}
	sh.runTraps()
}

// triggersErrexit is false for a command whose status is that of a statement inside it, which has had its own check.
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

// runCondition reports whether run succeeded.
func (sh *shell) runCondition(run func()) bool {
	sh.conditionDepth++
	defer func() { sh.conditionDepth-- }()
	run()
	return sh.status == 0
}

// command runs c. If that is the last thing that the process does, a program takes its place.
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
		} else if sh.runCondition(func() { sh.statement(c.X) }) == (c.Op == syntax.AndStmt) && !sh.halted() {
			sh.statement(c.Y)
		}
	case *syntax.IfClause:
		for c != nil && len(c.Cond) > 0 && !sh.runCondition(func() { sh.list(c.Cond) }) && !sh.halted() {
			c, sh.status = c.Else, 0
		}
		if c != nil {
			sh.list(c.Then)
		}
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
	if sh.funcs[name], sh.status = body, 0; body == nil {
		delete(sh.funcs, name)
	}
}

// setStatus sets the status, unless working the answer out has failed.
func (sh *shell) setStatus(yes bool) {
	if sh.flow == flowNormal {
		sh.status = statusOf(yes)
	}
}

func (sh *shell) pipe(c *syntax.BinaryCmd) {
	pipe := NewPipe()
	left, runLeft := sh.subshell(sh.p.ctx, func(sub *shell) { sub.runRedirected(c.X, true) })
	right, runRight := sh.subshell(sh.p.ctx, func(sub *shell) { sub.runRedirected(c.Y, true) })
	if left.files[1].out, right.files[0].in = pipe, pipe; c.Op == syntax.PipeAll {
		left.files[2].out = pipe
	}
	go func() {
		defer pipe.Close()
		runLeft()
	}()
	sh.status = runRight()
	pipe.Close()
	if <-left.p.done; sh.status == 0 && sh.options[pipefail] {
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
