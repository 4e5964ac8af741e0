package runner

import (
	"io"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// guardScript kills its process group when its input ends, which it does however this process dies.
const guardScript = "read -r _; kill -KILL 0"

// localProcess is a program of this machine, in a process group with a guard that ends that group.
type localProcess struct {
	owner      *program
	cmd, guard *exec.Cmd
	guardInput io.Closer
	// killed keeps an exit that kill has caused from being taken for the program's own.
	killed atomic.Bool
	// done is closed when cmd has been waited for.
	done chan struct{}
}

func startLocalProcess(owner *program, api string) (*localProcess, error) {
	cmd, err := owner.localCommand(api)
	if err != nil {
		return nil, err
	}
	p := &localProcess{owner: owner, cmd: cmd, done: make(chan struct{})}
	p.guard = exec.Command("/bin/sh", "-c", guardScript)
	p.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.guardInput, err = p.guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := p.guard.Start(); err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.guard.Process.Pid}
	cmd.Stdout, cmd.Stderr = owner, owner
	cmd.WaitDelay = time.Second // a child that it has left may hold its output open
	if err := cmd.Start(); err != nil {
		p.endGroup()
		return nil, err
	}
	go p.awaitExit()
	return p, nil
}

func (p *localProcess) awaitExit() {
	defer close(p.done)
	_ = p.cmd.Wait() // the state has all that matters
	if p.killed.Load() {
		return
	}
	exit := Exit{Code: p.cmd.ProcessState.ExitCode()}
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		exit.Code = 128 + int(status.Signal())
	}
	p.owner.end(exit)
}

// kill returns when the process and its children are gone.
func (p *localProcess) kill() {
	p.killed.Store(true)
	p.endGroup()
	_ = p.cmd.Process.Kill() // it may have left the group
	<-p.done
}

func (p *localProcess) endGroup() {
	_ = p.guardInput.Close()
	_ = p.guard.Wait() // it has killed itself too
}

func (p *localProcess) cpuUse() cpuUse {
	select {
	case <-p.done:
		return cpuUse{}
	default:
	}
	threads, err := procfs.AllThreads(p.cmd.Process.Pid)
	if err != nil { // macOS has no /proc
		return cpuUse{unknown: true}
	}
	var use cpuUse
	for _, thread := range threads {
		// A thread that has just ended counts as idle.
		stat, _ := thread.Stat()
		schedstat, _ := thread.Schedstat()
		use.running = use.running || stat.State == "R" || stat.State == "D"
		use.time += time.Duration(schedstat.RunningNanoseconds)
	}
	return use
}
