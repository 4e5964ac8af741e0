package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubedry/kubedry/internal/twin"
	"github.com/kubedry/kubedry/internal/twin/control"
)

const (
	// pollPeriod is how often a command looks whether another process has started or ended a lab.
	pollPeriod = 20 * time.Millisecond
	// downTimeout is how long a daemon gets to end by itself, before it is killed.
	downTimeout = 10 * time.Second
)

// Spec describes a lab to start.
type Spec struct {
	twin.Config
	// Port is the port of the Kubernetes API, or 0 for any free one.
	Port int
	// Online is set if registries may be asked about images.
	Online bool
}

// Up starts the lab, and returns when it can be used. If the lab was there already, or another Up got there first,
// started is false. If Up fails or ctx ends, nothing is left of the attempt.
func (l Lab) Up(ctx context.Context, spec Spec, onProgress func(twin.Progress)) (started bool, err error) {
	err = wait.PollUntilContextCancel(ctx, pollPeriod, true, func(ctx context.Context) (done bool, err error) {
		state := l.State()
		if state == Running || state == Starting {
			return state == Running, nil
		}
		started, err = l.tryUp(ctx, spec, onProgress)
		return started, err
	})
	return started, err
}

// tryUp starts a daemon and has it start the lab. It returns false and no error if another process has the lab.
func (l Lab) tryUp(ctx context.Context, spec Spec, onProgress func(twin.Progress)) (started bool, err error) {
	daemon, socket, err := startDaemon()
	if err != nil {
		return false, fmt.Errorf("starting the lab: %w", err)
	}
	var result upResult
	client, err := control.NewClient(socket)
	if err == nil {
		result, err = upRoute.Call(ctx, client, upRequest{Lab: l, Spec: spec}, onProgress)
	}
	_ = socket.Close()
	if err == nil && result.Started {
		return true, nil
	}

	// A daemon gives up when its caller does, unless it had opened the lab just before.
	_ = daemon.Process.Signal(syscall.SIGTERM)
	exitErr := daemon.Wait()
	if _, answered := errors.AsType[*control.Error](err); answered || err == nil {
		return false, err
	}
	_ = l.removeUnlessLocked() // whatever stays is cleared by the next Up
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if exitErr != nil {
		err = exitErr
	}
	return false, fmt.Errorf("the lab's process ended as it started (%w)", err)
}

// startDaemon starts this program again as a lab's daemon, and returns the socket on which that serves upRoute.
func startDaemon() (*exec.Cmd, net.Conn, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	tempDir, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, nil, err
	}
	socket, daemonEnd, err := control.SocketPair()
	if err != nil {
		return nil, nil, err
	}
	defer daemonEnd.Close() //nolint:errcheck // nothing was written to it

	daemon := exec.Command(self, daemonArgument)
	daemon.Args[0] = os.Args[0]
	daemon.ExtraFiles = []*os.File{daemonEnd}
	// The daemon outlives this process, its terminal and its working directory.
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	daemon.Dir = "/"
	daemon.Env = append(os.Environ(), "TMPDIR="+tempDir)
	if err := daemon.Start(); err != nil {
		_ = socket.Close()
		return nil, nil, err
	}
	return daemon, socket, nil
}

// Down ends the lab, whatever its state, and removes all that it has left.
func (l Lab) Down(ctx context.Context) error {
	began := time.Now()
	return wait.PollUntilContextCancel(ctx, pollPeriod, true, func(context.Context) (done bool, err error) {
		if err := l.removeUnlessLocked(); !errors.Is(err, errLocked) {
			return true, err
		}
		if time.Since(began) > downTimeout {
			return false, l.signalDaemon(syscall.SIGKILL)
		}
		return false, l.signalDaemon(syscall.SIGTERM)
	})
}

// signalDaemon sends a signal to the process that holds the lab's lock, if there still is one.
func (l Lab) signalDaemon(signal syscall.Signal) error {
	pid, locked := l.lockHolder()
	if !locked {
		return nil
	}
	if pid <= 0 {
		return fmt.Errorf("lab %q runs in another container or on another machine; take it down there", l.Name)
	}
	err := syscall.Kill(pid, signal)
	if err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("stopping process %d: %w", pid, err)
	}
	return nil
}
