// Package shell runs scripts and commands as a container or a node would, on
// whatever clock the caller has. A process is a goroutine, and its files are in
// package vfs: nothing here starts a program, opens a file or makes a connection.
//
// Scripts are parsed and expanded by mvdan.cc/sh. Its interpreter is not used,
// since that makes real pipes and FIFOs and looks at real directories.
package shell

import (
	"cmp"
	"context"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// maxProcesses bounds a fork bomb.
const maxProcesses = 512

// Command is a program. It returns an ExitStatus to fail without a word. Any other error is printed, and is status 1.
type Command func(*Process) error

// ExitStatus is an error that is nothing but a status other than 0.
type ExitStatus int

func (s ExitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// NotSimulatedError is why a job was given up: it came to need What, which is not simulated.
type NotSimulatedError struct{ What string }

func (u NotSimulatedError) Error() string { return u.What + " is not simulated" }

// Strictness is what a job does on meeting something that is not simulated.
type Strictness int

const (
	// Lenient takes the simulation for all there is: a program or file that is not in it is not found.
	Lenient Strictness = iota
	// StrictPrograms gives up at a program or a feature that is not simulated. For a script that names such a program it is Strict.
	StrictPrograms
	// Strict also gives up at any answer that is made up.
	Strict
)

// System is the processes of one container or node.
type System struct {
	Files    vfs.FS
	Hostname string
	UID      int
	// Lookup returns nil if there is no such program. The shells need not be among them.
	Lookup func(name string) Command
	// OnMemoryChange, if set, is called when a process has taken more memory.
	OnMemoryChange func()
	// Pool is what it shares with other systems. If that is nil it gets a pool of its own.
	Pool *Pool

	limits    limits
	mu        sync.Mutex
	processes map[int]*Process
	lastPID   int
	// wakeUps has when sleeps end that something new may come of.
	wakeUps []time.Time
}

// Job is a command to start, with all that it starts in turn.
type Job struct {
	Args, Env []string
	// StandIns has the variables whose values are made up, and what each stands in for.
	StandIns map[string]string
	// ImageMaySet, if set, reports whether a variable that Env lacks may come from the image.
	ImageMaySet func(name string) bool
	// PublicText is text that holds no Secret. Only what is in it is named as the reason for giving up.
	PublicText string
	Dir        string
	Stdio
	Strictness Strictness
	// Init makes it process 1, which gets only the signals that it traps.
	Init bool
}

// Stdio is a process's streams. In may be nil. It must be a *Pipe or a *Terminal if a read can wait.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
}

type job struct {
	Job
	ctx     context.Context
	abandon context.CancelCauseFunc
	// needsImage is set if its script names a program that is not simulated.
	needsImage atomic.Bool
	processes  atomic.Int32
	// clockReads counts looks at the clock, each of which may find something new.
	clockReads atomic.Int64
}

// Start runs a job until it ends or ctx does. What it leaves in the background lasts as long as ctx.
func (s *System) Start(ctx context.Context, spec Job) *Process {
	j := &job{Job: spec}
	j.ctx, j.abandon = context.WithCancelCause(ctx)
	origin := &Process{system: s, job: j, Env: spec.Env, Files: s.Files}
	origin.Files.Dir = cmp.Or(spec.Dir, "/")
	origin.watchFiles()
	pid := 0
	if spec.Init {
		pid = 1
	}
	p := origin.child(j.ctx, pid, spec.Args, spec.Stdio)
	if terminal, ok := spec.In.(*Terminal); ok {
		terminal.setForeground(p)
	}
	go p.run(p.exec)
	return p
}

// watchFiles has what the process and its children do with files count for their job and their system.
func (p *Process) watchFiles() {
	p.system.setUpLimits()
	p.Files.OnGuess, p.Files.Memory = p.NoteGuess, p.system.limits.memory
	p.Files.OnOutOfMemory = func() { _ = p.Unsupported(ErrMemoryLimit.What) }
}

// HasProgram reports whether a program is simulated, given its name or its path.
func (s *System) HasProgram(program string) bool { return s.find(program) != nil }

// IsShell reports whether a program is one of the shells, which are all the same here.
func IsShell(program string) bool {
	return slices.Contains([]string{"sh", "ash", "dash", "bash"}, programName(program))
}

// programName is empty for a path outside the usual directories: /app/test is not test.
func programName(program string) string {
	dir, name := path.Split(program)
	if !slices.Contains([]string{"", "/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/", "/busybox/"}, dir) {
		return ""
	}
	return name
}

func (s *System) find(program string) Command {
	if IsShell(program) {
		return runShell
	}
	return s.Lookup(programName(program))
}

func (s *System) register(p *Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.processes == nil {
		s.processes = map[int]*Process{}
	}
	if p.PID == 0 {
		s.lastPID = max(s.lastPID, 6) + 1
		p.PID = s.lastPID
	}
	s.processes[p.PID] = p
	p.job.processes.Add(1)
}

func (s *System) unregister(p *Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.processes, p.PID); p.job.processes.Add(-1) == 0 {
		p.job.abandon(nil) // which only frees its context
	}
}

// Processes returns those that run now, by PID.
func (s *System) Processes() []*Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.processes), func(a, b *Process) int { return cmp.Compare(a.PID, b.PID) })
}

func (s *System) isFull() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.processes) >= maxProcesses
}

// Usage returns how many cores the processes keep busy, and the bytes of memory that they hold.
func (s *System) Usage() (cores, memory int64) {
	busy := sets.New[*meter]()
	for _, p := range s.Processes() {
		if memory += p.memory.Load(); p.meter.isBusy() {
			busy.Insert(p.meter)
		}
	}
	return int64(busy.Len()), memory
}

func (s *System) addWakeUp(at time.Time) (cancel func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeUps = append(slices.DeleteFunc(s.wakeUps, time.Now().After), at)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if i := slices.IndexFunc(s.wakeUps, at.Equal); i >= 0 {
			s.wakeUps = slices.Delete(s.wakeUps, i, i+1)
		}
	}
}

// NextWakeUp is when a process will next wake to do something new. It is zero if
// each sleeps for ever, or goes round a loop that only the outside can end.
func (s *System) NextWakeUp() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wakeUps = slices.DeleteFunc(s.wakeUps, time.Now().After); len(s.wakeUps) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(s.wakeUps, time.Time.Compare)
}
