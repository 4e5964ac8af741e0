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
	// The streams fail once the process has been killed.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	system *System
	job    *job
	stdio  Stdio
	ctx    context.Context
	kill   context.CancelCauseFunc
	// meter never changes, since System.Usage reads it from other goroutines.
	meter *meter
	depth int
	// idle is set if the process is part of a loop that will do nothing new.
	idle bool
	// scratch is the real memory that the process has allocated.
	scratch account
	// memory is the simulated usage that SetMemoryUsage has set.
	memory      atomic.Int64
	commandLine atomic.Pointer[string]
	traps       traps
	// endsOnSignals is set by EndOnSignals.
	endsOnSignals atomic.Bool
	// endsOnInterrupt is set while the process is a shell that runs a script. That handles SIGINT by exiting.
	endsOnInterrupt atomic.Bool
	done            chan struct{}
	status          int
}

// child returns a process that has yet to be run, and that ends with ctx. If pid is 0 it gets the next free one.
func (p *Process) child(ctx context.Context, pid int, args []string, stdio Stdio) *Process {
	if ctx == p.ctx { // the parent waits for it, so they share a core
		return p.childOnCore(ctx, p.meter, pid, args, stdio)
	}
	return p.childOnCore(ctx, &meter{}, pid, args, stdio)
}

// childOnCore is child for a process whose work is counted by the meter core.
func (p *Process) childOnCore(ctx context.Context, core *meter, pid int, args []string, stdio Stdio) *Process {
	c := &Process{
		PID: pid, Env: p.Env, Files: p.Files, system: p.system, job: p.job,
		meter: core, depth: p.depth + 1, idle: p.idle, done: make(chan struct{}),
	}
	c.ctx, c.kill = context.WithCancelCause(ctx)
	c.traps.raised = make(chan struct{}, 1)
	c.setCommand(args, stdio)
	p.system.register(c)
	return c
}

func (p *Process) setCommand(args []string, stdio Stdio) {
	p.Args = args
	p.stdio = stdio
	p.commandLine.Store(new(strings.Join(args, " ")))
	p.Stdin, p.Stdout, p.Stderr = p.reader(stdio.In), p.writer(stdio.Out), p.writer(stdio.Err)
}

// run calls main as the body of the process, cleans up after it, and returns its status.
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
	if err := p.charge(&p.scratch, processCost+int64(len(p.CommandLine()))); err == nil {
		p.status = main()
	}
	if p.ctx.Err() != nil {
		signal, _ := errors.AsType[Signal](context.Cause(p.ctx))
		p.status = cmp.Or(signal, SIGKILL).status()
	}
	return p.status
}

// Fail returns the exit status for err. Unless err is nil or an ExitStatus, it prints it after the program's name.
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

// errorText returns the text of err, with a system error capitalised as the C library has it.
func errorText(err error) string {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err.Error()
	}
	text := errno.Error()
	return strings.Replace(err.Error(), text, strings.ToUpper(text[:1])+text[1:], 1)
}

// Wait returns the status of a process once it has ended. If its job was abandoned it returns a NotSimulatedError.
func (p *Process) Wait() (int, error) {
	<-p.done
	if why, ok := errors.AsType[NotSimulatedError](context.Cause(p.job.ctx)); ok {
		return 0, why
	}
	return p.status, nil
}

// Context returns a context that ends when the process does.
func (p *Process) Context() context.Context { return p.ctx }

// System returns the system that the process runs in.
func (p *Process) System() *System { return p.system }

// CommandLine returns the arguments of the process, joined by spaces. Any goroutine may call it.
func (p *Process) CommandLine() string { return *p.commandLine.Load() }

// Getenv returns a variable of the environment.
func (p *Process) Getenv(name string) string {
	return expand.ListEnviron(p.Env...).Get(name).String()
}

// NoteGuess reports that what the process does from here on depends on something made up, which what names.
// It abandons the job if its Strictness says so.
func (p *Process) NoteGuess(what string) {
	if p.job.Strictness == Strict || p.job.needsImage.Load() {
		p.job.abandon(NotSimulatedError{what})
	}
}

// NoteEnvGuesses calls NoteGuess for each made-up variable. It is for a program that uses all variables' values.
func (p *Process) NoteEnvGuesses() {
	for _, what := range p.job.StandIns {
		p.NoteGuess(what)
	}
}

// Unsupported reports that the process cannot go on without something that is not simulated, which what names.
// It abandons the job unless that is Lenient, and returns the error to fail with.
func (p *Process) Unsupported(what string) error {
	if p.job.Strictness >= StrictPrograms {
		p.job.abandon(NotSimulatedError{what})
	}
	return NotSimulatedError{what}
}

// RequireFile calls Unsupported if a file is missing that the container's real image or volume might have.
func (p *Process) RequireFile(file string) {
	files := p.Files
	files.OnGuess = func(what string) { _ = p.Unsupported(what) }
	_, _ = files.Stat(file)
}

// SetMemoryUsage sets how many bytes of memory the process appears to use. It allocates none.
func (p *Process) SetMemoryUsage(bytes int64) {
	p.memory.Store(bytes)
	if p.system.OnMemoryChange != nil {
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

// ExecIn runs a program in another system, with that system's files and programs, and waits for it to end.
func (p *Process) ExecIn(other *System, args ...string) error {
	origin := &Process{system: other, job: p.job, Env: p.Env, Files: other.Files, depth: p.depth}
	origin.watchFiles()
	c := origin.child(p.ctx, 0, args, p.stdio)
	return StatusError(c.run(c.exec))
}

// Spawn starts a program with the same streams, which is killed if it outlives the process.
func (p *Process) Spawn(args ...string) *Process {
	c := p.child(p.ctx, 0, args, p.stdio)
	go c.run(c.exec)
	return c
}

// Fork starts main in a new process with a core of its own. That is killed when p ends, unless daemon is set.
func (p *Process) Fork(daemon bool, main Command) error {
	if p.system.isFull() {
		return fmt.Errorf("can't fork: %w", syscall.EAGAIN)
	}
	life := p.ctx
	if daemon {
		life = p.job.ctx
	}
	c := p.childOnCore(life, &meter{}, 0, p.Args, p.stdio)
	go c.run(func() int { return c.Fail(main(c)) })
	return nil
}

// StatusError returns nil for the status 0, and an ExitStatus for any other.
func StatusError(status int) error {
	if status == 0 {
		return nil
	}
	return ExitStatus(status)
}
