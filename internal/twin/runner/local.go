package runner

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/kubedry/kubedry/internal/kube"
)

// localWorkload runs a program of this machine for all pods of one workload. The program listens on the machine's own
// ports, so only one process can run at a time. That is the process of a pod of the newest template.
type localWorkload struct {
	runner *Runner

	mu sync.Mutex
	// programs has the pods' programs that have not ended, the newest last.
	programs []*program
	// process is nil if there is no such program.
	process *localProcess
}

func (r *Runner) localWorkloadOf(workload kube.Ref) *localWorkload {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.locals[workload] == nil {
		r.locals[workload] = &localWorkload{runner: r}
	}
	return r.locals[workload]
}

// add has the process run for a pod, unless it already runs for another pod of the same template.
func (w *localWorkload) add(p *program) (place, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.programs = append(w.programs, p)
	if w.process != nil && w.process.owner.spec.Revision == p.spec.Revision {
		p.markStarted()
		return localPlace{w, p}, nil
	}
	if err := w.handOver(); err != nil {
		w.programs = w.programs[:len(w.programs)-1]
		return nil, err
	}
	return localPlace{w, p}, nil
}

// remove takes a pod's program away. If the process was that one's, it starts again for the newest that is left.
func (w *localWorkload) remove(p *program) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.programs = slices.DeleteFunc(w.programs, func(other *program) bool { return other == p })
	if w.process == nil || w.process.owner != p {
		return
	}
	if err := w.handOver(); err != nil {
		w.programs[len(w.programs)-1].end(Exit{Code: exitStartError, StartError: err.Error()})
	}
}

// handOver kills the process, and starts one for the newest program. The caller holds the lock.
func (w *localWorkload) handOver() error {
	if w.process != nil {
		w.process.kill()
		w.process = nil
	}
	if len(w.programs) == 0 || w.runner.ctx.Err() != nil {
		return nil
	}
	process, err := startLocalProcess(w.programs[len(w.programs)-1], w.runner.options.API)
	w.process = process
	for _, p := range w.programs {
		p.markStarted()
	}
	return err
}

// processOf returns the process if it runs for p, and otherwise nil.
func (w *localWorkload) processOf(p *program) *localProcess {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.process == nil || w.process.owner != p {
		return nil
	}
	return w.process
}

// localPlace is the place of one pod's program in a localWorkload.
type localPlace struct {
	workload *localWorkload
	program  *program
}

func (localPlace) dial(ctx context.Context, port uint16) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
}

// A program of this machine has the machine's network, in which nothing can be changed or seen.
func (localPlace) setNetwork(Network)       {}
func (localPlace) takeUnanswered() []string { return nil }

func (l localPlace) cpuUse() cpuUse {
	if process := l.workload.processOf(l.program); process != nil {
		return process.cpuUse()
	}
	return cpuUse{}
}

func (l localPlace) terminate() {
	if process := l.workload.processOf(l.program); process != nil {
		_ = process.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	}
}

func (l localPlace) close() { l.workload.remove(l.program) }
