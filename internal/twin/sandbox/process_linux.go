package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// startErrorCode is the exit code of a container that could not be started, as with containerd.
	startErrorCode = 128
	killedCode     = 128 + int(unix.SIGKILL)
	// maxStartError is how much of bwrap's complaint is kept.
	maxStartError = 1024
)

// Process is a container that has been started. It is safe for concurrent use.
type Process struct {
	done chan struct{}
	// exit may be read once done is closed.
	exit Exit

	mu sync.Mutex
	// pidfd is the program, and proc the container's /proc. Both are nil when the program does not run.
	pidfd, proc *os.File
	meter       activityMeter
}

// Start starts a container. As in Kubernetes, its program is process 1, and all its processes end when that does.
// A fault of the container's own, such as a missing executable or a mount that does not fit the image, is no error
// here: it is the StartError that Wait returns.
func (p *Pod) Start(container Container) (*Process, error) {
	container.Limits = container.Limits.withDefaults()
	output, outputWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeFiles(outputWriter)
	exit, exitWriter, err := os.Pipe()
	if err != nil {
		closeFiles(output)
		return nil, err
	}
	defer closeFiles(exitWriter)

	_, files, err := p.call(request{Start: &container}, outputWriter, exitWriter)
	if err != nil {
		closeFiles(output, exit)
		return nil, err
	}
	process := &Process{done: make(chan struct{})}
	if len(files) > 0 {
		process.pidfd, process.proc = files[0], files[1]
	}
	go process.follow(output, exit, cmp.Or(container.Output, io.Discard))
	return process, nil
}

// validate refuses what cannot be passed to a program. A NUL would also end one of bwrap's options and begin another.
func (c *Container) validate() error {
	if len(c.Command) == 0 {
		return errors.New("the container has no command")
	}
	for _, entry := range c.Env {
		name, _, hasValue := strings.Cut(entry, "=")
		if name == "" || !hasValue {
			return errors.New("an environment variable is not of the form NAME=VALUE")
		}
		if hasNUL(entry) {
			return fmt.Errorf("the environment variable %q has a NUL byte", name)
		}
	}
	if slices.ContainsFunc(c.Command, hasNUL) || hasNUL(c.WorkingDir) {
		return errors.New("the command or the working directory has a NUL byte")
	}
	if c.Limits.MemoryBytes < 0 || c.Limits.DiskBytes < 0 || c.Limits.Processes < 0 {
		return errors.New("a limit is negative")
	}
	return nil
}

func hasNUL(text string) bool { return strings.ContainsRune(text, 0) }

// follow copies the program's output until the container has ended, and then notes its Exit.
func (p *Process) follow(output, exit *os.File, destination io.Writer) {
	defer close(p.done)
	defer closeFiles(output, exit)
	beginning, _ := io.ReadAll(io.TeeReader(io.LimitReader(output, maxStartError), destination))
	_, _ = io.Copy(destination, output)
	_, _ = io.Copy(io.Discard, output) // if the destination has failed, the program goes on

	if err := json.NewDecoder(exit).Decode(&p.exit); err != nil {
		p.exit = Exit{Code: killedCode} // the helper is gone, and the program with it
	}
	if p.exit.StartError == bwrapFailed && len(beginning) > 0 {
		p.exit.StartError = strings.TrimSpace(strings.TrimPrefix(string(beginning), "bwrap: "))
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	closeFiles(p.pidfd, p.proc)
	p.pidfd, p.proc = nil, nil
}

// Wait returns when all of the container's processes are gone, and all their output is written.
func (p *Process) Wait() Exit {
	<-p.done
	return p.exit
}

// Terminate sends SIGTERM to the program. As in Kubernetes, a program that has no handler for it does not notice.
func (p *Process) Terminate() { p.signal(unix.SIGTERM) }

// Kill kills all of the container's processes, and does not wait for them.
func (p *Process) Kill() { p.signal(unix.SIGKILL) }

func (p *Process) signal(signal unix.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pidfd != nil {
		_ = unix.PidfdSendSignal(int(p.pidfd.Fd()), signal, nil, 0) // it fails if the program has just ended
	}
}

// Activity says how busy the container is. Once it has ended, CPU stays as it was last seen.
func (p *Process) Activity() Activity {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.proc == nil {
		return Activity{CPU: p.meter.used}
	}
	return p.meter.read(procDir(p.proc.Fd()))
}
