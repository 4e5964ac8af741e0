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

// Command is a program. To fail without a message it returns an ExitStatus. Any other error is printed, and gives
// the status 1.
type Command func(*Process) error

// ExitStatus is an error that is nothing but a status other than 0.
type ExitStatus int

func (s ExitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// NotSimulatedError says that a script needs What, which is not simulated.
type NotSimulatedError struct{ What string }

func (e NotSimulatedError) Error() string { return e.What + " is not simulated" }

// Strictness says when a job is abandoned for needing something that is not simulated. All processes of an abandoned
// job end, and Process.Wait returns a NotSimulatedError.
type Strictness int

const (
	// Lenient never abandons the job. A program or a file that the simulation lacks is simply not found.
	Lenient Strictness = iota
	// StrictPrograms abandons the job at a program or a feature that is not simulated. Once a script so much as
	// names such a program, its job is treated as Strict.
	StrictPrograms
	// Strict also abandons the job at any answer that is made up.
	Strict
)

// System holds the processes of one container or node. Its exported fields must be set before the first Start.
type System struct {
	Files    vfs.FS
	Hostname string
	UID      int
	// ShIsDash is set if sh is dash, whose echo replaces backslash escapes without being asked.
	ShIsDash bool
	// Lookup returns the program of a name, or nil if there is none. It need not know the shells.
	Lookup func(name string) Command
	// Image, if set, has what is known of the programs of a container's image.
	Image Image
	// OnMemoryChange, if set, is called after a process has called SetMemoryUsage.
	OnMemoryChange func()
	// Pool has the limits that the system shares with others. If it is nil the system gets a pool of its own.
	Pool *Pool

	limits    limits
	mu        sync.Mutex
	processes map[int]*Process
	lastPID   int
	// wakeUps has the ends of the sleeps after which a process may do something new.
	wakeUps []time.Time
}

// Image is what is known of the programs of a container's image. Each is given by its name or its path.
type Image interface {
	// Program returns the simulation of one of the image's own programs, or nil if there is none.
	Program(program string) Command
	// Lacks reports whether the real container would certainly find none of some files that a command may refer to.
	Lacks(files []string) bool
}

// Job is a command to start, with all that it starts in turn.
type Job struct {
	Args, Env []string
	// StandIns has the variables whose values are made up, and what each stands in for.
	StandIns map[string]string
	// ImageMaySet, if set, reports whether a variable that Env lacks may come from the image.
	ImageMaySet func(name string) bool
	// PublicText is text that holds no Secret. A NotSimulatedError names a program only if this text does.
	PublicText string
	Dir        string
	Stdio
	Strictness Strictness
	// Init makes the command process 1, which gets only the signals that it traps.
	Init bool
}

// Stdio is the standard streams of a process. In may be nil. It must be a *Pipe or a *Terminal if a read can block.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
}

// job is a Job that has been started.
type job struct {
	Job
	ctx     context.Context
	abandon context.CancelCauseFunc
	// needsImage is set if the job's script names a program that is not simulated.
	needsImage atomic.Bool
	processes  atomic.Int32
	// clockReads counts the times that a program has read the clock, each of which may change what a loop does.
	clockReads atomic.Int64
}

// Start starts a job and returns its first process. The job runs until it ends or ctx does. Processes that it leaves
// in the background last as long as ctx.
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

// watchFiles makes the file accesses of the process and its children report guesses to their job, and charge memory
// to their system.
func (p *Process) watchFiles() {
	p.system.setUpLimits()
	p.Files.OnGuess = p.NoteGuess
	p.Files.Memory = p.system.limits.memory
	p.Files.OnOutOfMemory = func() { _ = p.Unsupported(ErrMemoryLimit.What) }
}

// programDirs has the directories in which a simulated program may be named by its path.
var programDirs = []string{"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/", "/busybox/"}

// HasProgram reports whether a program is simulated, given its name or its path.
func (s *System) HasProgram(program string) bool { return s.find(program) != nil }

// IsShell reports whether a program is one of the shells, which are all the same here.
func IsShell(program string) bool {
	return slices.Contains([]string{"sh", "ash", "dash", "bash"}, programName(program))
}

// Kubectl is the one program that is known by its name in any directory. Images keep it in many.
const Kubectl = "kubectl"

// programName returns the name of a program, or "" for a path outside programDirs: /app/test is not test.
func programName(program string) string {
	dir, name := path.Split(program)
	if dir != "" && name != Kubectl && !slices.Contains(programDirs, dir) {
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

// register adds a process to the system, and gives it a PID if it has none.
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
	delete(s.processes, p.PID)
	remaining := p.job.processes.Add(-1)
	if remaining == 0 {
		p.job.abandon(nil) // the job has ended, so this only frees its context
	}
}

// Processes returns the running processes, sorted by PID.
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
		memory += p.memory.Load()
		if p.meter.isBusy() {
			busy.Insert(p.meter)
		}
	}
	return int64(busy.Len()), memory
}

// addWakeUp records a time for NextWakeUp, and returns a function that removes it.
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

// NextWakeUp returns when a process will next wake to do something new. It returns the zero time if every process
// sleeps for ever, or is in a loop that only something outside it can end.
func (s *System) NextWakeUp() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeUps = slices.DeleteFunc(s.wakeUps, time.Now().After)
	if len(s.wakeUps) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(s.wakeUps, time.Time.Compare)
}
