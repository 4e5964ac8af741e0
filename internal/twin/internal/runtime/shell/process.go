package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync/atomic"
	"syscall"

	"mvdan.cc/sh/v3/expand"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// Statuses of a command that could not be run.
const (
	statusUsage         = 2
	statusNotExecutable = 126
	statusNotFound      = 127
)

// maxDepth bounds recursion, of functions and of programs together.
const maxDepth = 200

// Process is a running command. Only its own goroutine may use its fields.
type Process struct {
	PID       int
	Args, Env []string
	Files     vfs.FS
	// Its streams fail once it has been killed.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	system *System
	job    *job
	stdio  Stdio
	ctx    context.Context
	kill   context.CancelCauseFunc
	meter  *meter
	depth  int
	// idle is set if it is part of a loop that nothing new will come of.
	idle bool
	// scratch is the real memory that it has in Use, and memory what it only pretends to Hold.
	scratch     account
	memory      atomic.Int64
	commandLine atomic.Pointer[string]
	traps       traps
	done        chan struct{}
	status      int
}

// child returns a process that has yet to be run. It ends with ctx, and is given a pid if that is 0.
func (p *Process) child(ctx context.Context, pid int, args []string, stdio Stdio) *Process {
	c := &Process{
		PID: pid, Env: p.Env, Files: p.Files, system: p.system, job: p.job,
		meter: &meter{}, depth: p.depth + 1, idle: p.idle, done: make(chan struct{}),
	}
	if ctx == p.ctx { // the parent waits for it, so they share a core
		c.meter = p.meter
	}
	c.ctx, c.kill = context.WithCancelCause(ctx)
	c.traps.raised = make(chan struct{}, 1)
	c.setCommand(args, stdio)
	p.system.register(c)
	return c
}

func (p *Process) setCommand(args []string, stdio Stdio) {
	p.Args, p.stdio = args, stdio
	p.commandLine.Store(new(strings.Join(args, " ")))
	p.Stdin, p.Stdout, p.Stderr = p.reader(stdio.In), p.writer(stdio.Out), p.writer(stdio.Err)
}

// run takes the process through its life, and returns its status.
func (p *Process) run(main func() int) int {
	defer close(p.done)
	defer p.system.unregister(p)
	defer p.kill(nil)
	defer p.releaseTo(&p.scratch, 0)
	defer func() {
		// A script that trips the simulation up must not take the cluster with it.
		if panicValue := recover(); panicValue != nil {
			p.status = p.Fail(p.Unsupported(fmt.Sprintf("this command (%T)", panicValue)))
		}
	}()
	if p.charge(&p.scratch, processCost+int64(len(p.CommandLine()))) == nil {
		p.status = main()
	}
	if p.ctx.Err() != nil {
		signal, _ := errors.AsType[Signal](context.Cause(p.ctx))
		p.status = cmp.Or(signal, SIGKILL).status()
	}
	return p.status
}

// Fail prints err as the process's complaint, unless it is nil or an ExitStatus, and returns the status for it.
func (p *Process) Fail(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[ExitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintf(p.Stderr, "%s: %s\n", path.Base(p.Args[0]), errorText(err))
	return 1
}

// errorText is the text of err, with a system error capitalised as the C library has it.
func errorText(err error) string {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err.Error()
	}
	text := errno.Error()
	return strings.Replace(err.Error(), text, strings.ToUpper(text[:1])+text[1:], 1)
}

// Wait returns the status of a process once it has ended. The error is Unmodelled if its job was given up.
func (p *Process) Wait() (int, error) {
	<-p.done
	if why, ok := errors.AsType[NotSimulatedError](context.Cause(p.job.ctx)); ok {
		return 0, why
	}
	return p.status, nil
}

// Context ends when the process does.
func (p *Process) Context() context.Context { return p.ctx }

// System is the one that the process runs in.
func (p *Process) System() *System { return p.system }

// CommandLine is the command line. Any goroutine may ask.
func (p *Process) CommandLine() string { return *p.commandLine.Load() }

// Getenv returns a variable of the environment.
func (p *Process) Getenv(name string) string {
	return expand.ListEnviron(p.Env...).Get(name).String()
}

// NoteGuess says that what the process does from here rests on what, which is made up.
func (p *Process) NoteGuess(what string) {
	if p.job.Strictness == Strict || p.job.needsImage.Load() {
		p.job.abandon(NotSimulatedError{what})
	}
}

// NoteEnvGuesses says that the process makes use of all its variables' values.
func (p *Process) NoteEnvGuesses() {
	for _, what := range p.job.StandIns {
		p.NoteGuess(what)
	}
}

// Unsupported says that the process cannot go on without what, and returns the error to fail with.
func (p *Process) Unsupported(what string) error {
	if p.job.Strictness >= StrictPrograms {
		p.job.abandon(NotSimulatedError{what})
	}
	return NotSimulatedError{what}
}

// RequireFile is Lacks for a file that is missing only because there is no image.
func (p *Process) RequireFile(file string) {
	files := p.Files
	files.OnGuess = func(what string) { _ = p.Unsupported(what) }
	_, _ = files.Stat(file)
}

// SetMemoryUsage sets how many bytes of memory the process keeps in use.
func (p *Process) SetMemoryUsage(bytes int64) {
	if p.memory.Store(bytes); p.system.OnMemoryChange != nil {
		p.system.OnMemoryChange()
	}
}

// Exec replaces the program that the process runs.
func (p *Process) Exec(args ...string) error {
	p.traps.reset()
	p.depth++
	p.setCommand(args, p.stdio)
	return StatusError(p.exec())
}

// ExecIn is Exec in another system, with its files and programs.
func (p *Process) ExecIn(other *System, args ...string) error {
	guest := &Process{system: other, job: p.job, Env: p.Env, Files: other.Files, depth: p.depth}
	guest.watchFiles()
	c := guest.child(p.ctx, 0, args, p.stdio)
	return StatusError(c.run(c.exec))
}

// Spawn starts a program with the same streams, which is killed if it outlives the process.
func (p *Process) Spawn(args ...string) *Process {
	c := p.child(p.ctx, 0, args, p.stdio)
	go c.run(c.exec)
	return c
}

// Fork runs main in a new process beside this one. A daemon outlives it.
func (p *Process) Fork(daemon bool, main Command) error {
	if p.system.isFull() {
		return fmt.Errorf("can't fork: %w", syscall.EAGAIN)
	}
	life := p.ctx
	if daemon {
		life = p.job.ctx
	}
	c := p.child(life, 0, p.Args, p.stdio)
	c.meter = &meter{}
	go c.run(func() int { return c.Fail(main(c)) })
	return nil
}

// StatusError is nil for 0, and an ExitStatus for any other.
func StatusError(status int) error {
	if status == 0 {
		return nil
	}
	return ExitStatus(status)
}
