package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// bwrapFailed is the StartError if bwrap did not get as far as the program. The container's output then says why.
const bwrapFailed = "bwrap could not start the program"

// runningContainer is a bwrap process, and the program in it.
type runningContainer struct {
	bwrap      *exec.Cmd
	statusPipe *os.File
	status     *json.Decoder
	// program is nil if bwrap failed before it made the program's process.
	program *os.Process
	// proc is the container's /proc. It is nil if the program ended before that could be opened.
	proc *os.File
}

// start starts a container, and takes over the two pipes. It writes an Exit to exitPipe when the container is gone.
// If the program runs, start returns its pidfd and its /proc.
func (h *helper) start(c *Container, output, exitPipe *os.File) []*os.File {
	defer closeFiles(output)
	finish := func(exit Exit) {
		_ = json.NewEncoder(exitPipe).Encode(exit) // it fails only if the parent is gone
		closeFiles(exitPipe)
	}
	running, handles, err := h.run(c, output)
	if err != nil {
		finish(Exit{Code: startErrorCode, StartError: err.Error()})
		return nil
	}
	go func() { finish(running.wait(c.Limits)) }()
	return handles
}

func (h *helper) run(c *Container, output *os.File) (*runningContainer, []*os.File, error) {
	if err := c.validate(); err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp(h.Pod.Dir, "container-")
	if err != nil {
		return nil, nil, err
	}
	// By the time that this returns, bwrap has its own copy of the mounts, which ends with the container.
	defer os.Remove(dir)                     //nolint:errcheck // it ends with the pod anyway
	defer unix.Unmount(dir, unix.MNT_DETACH) //nolint:errcheck // so does this
	root, err := h.assembleRoot(c, dir)
	if err != nil {
		return nil, nil, err
	}
	running, block, err := h.startBwrap(c, root, output)
	if err != nil {
		return nil, nil, err
	}
	defer closeFiles(block)
	handles, err := running.release(block, c.Limits)
	if err != nil {
		_ = running.program.Kill()
		running.wait(c.Limits)
		return nil, nil, fmt.Errorf("limiting the program: %w", err)
	}
	return running, handles, nil
}

// release limits the program and lets it run. It returns a pidfd and the container's /proc for the parent, or nothing
// if the container is ending already. After an error the program is still held back.
func (r *runningContainer) release(block *os.File, limits Limits) ([]*os.File, error) {
	var first bwrapStatus
	if err := r.status.Decode(&first); err != nil {
		return nil, nil // bwrap has failed, and wait says so
	}
	r.program, _ = os.FindProcess(first.ChildPID) // on Unix this never fails
	if err := setKernelLimits(first.ChildPID, limits); err != nil && !errors.Is(err, unix.ESRCH) {
		return nil, err
	}
	_, _ = block.Write([]byte{0})
	_, _ = io.Copy(io.Discard, block) // bwrap closes its end when it has changed its root, or has failed

	handles, err := r.openHandles()
	if err != nil {
		_ = r.program.Kill() // most likely it has ended, and if not, it may not run unwatched
	}
	return handles, nil
}

func (r *runningContainer) openHandles() ([]*os.File, error) {
	fd, err := unix.PidfdOpen(r.program.Pid, 0)
	if err != nil {
		return nil, err
	}
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	if r.proc, err = os.Open(fmt.Sprintf("/proc/%d/root/proc", r.program.Pid)); err != nil {
		closeFiles(pidfd)
		return nil, err
	}
	procForParent, err := os.Open(pathOf(r.proc))
	if err != nil {
		closeFiles(pidfd)
		return nil, err
	}
	return []*os.File{pidfd, procForParent}, nil
}

// wait enforces the limits until the container is gone.
func (r *runningContainer) wait(limits Limits) Exit {
	defer closeFiles(r.statusPipe, r.proc)
	ended := make(chan struct{})
	go func() {
		_ = r.bwrap.Wait() // its status is read below
		close(ended)
	}()
	var overLimit string
	if r.proc != nil {
		overLimit = watchLimits(procDir(r.proc.Fd()), limits, ended)
	} else {
		<-ended
	}
	if r.program != nil {
		_ = r.program.Kill() // it is over a limit, or bwrap has ended, in which case this seldom finds it
		_ = r.program.Release()
	}
	<-ended

	var last bwrapStatus
	_ = r.status.Decode(&last)
	switch {
	case last.ExitCode != nil:
		return Exit{Code: *last.ExitCode, OverLimit: overLimit}
	case r.bwrap.ProcessState.ExitCode() == 1:
		return Exit{Code: startErrorCode, StartError: bwrapFailed}
	default:
		return Exit{Code: killedCode, OverLimit: overLimit}
	}
}
