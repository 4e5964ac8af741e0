package kubelet

import (
	"time"

	"github.com/kubedry/kubedry/internal/twin/internal/operatorhost"
	"github.com/kubedry/kubedry/internal/twin/runner"
)

// launchOperator runs a container's real program if the user has asked for that, and reports whether it does.
// A container that is predicted to exit keeps to that, as one does that was crashing in the source.
// copied is set for a container that was running in the source already.
func (w *worker) launchOperator(c *container, copied bool) bool {
	r, host := c.run, w.kubelet.fleet.Operators
	isBoundToFail := r.Exit != nil && r.Exit.Code != 0
	if c.role != appRole || isBoundToFail || !host.Adopts(w.pod, c.spec.Name) {
		return false
	}
	describer := w.newOperatorDescriber(copied)
	r.operator = host.Launch(r.ctx, operatorhost.Launch{
		Pod:      w.pod,
		Copied:   copied,
		Describe: describer.describe,
		MadeUp:   describer.madeUp(),
		Log:      r.console,
		OnExit:   func(exit runner.Exit) { w.exitOperator(r, exit) },
		OnGiveUp: func() { w.enqueue(func() { w.simulateInstead(c, r) }) },
	})
	w.enforceMemoryLimit(r)
	w.installCNI(c)
	w.listenAsStandIn(c)
	return true
}

// exitOperator ends a run as its real program has ended. Any goroutine may call it.
func (w *worker) exitOperator(r *run, exit runner.Exit) {
	now := time.Now()
	w.enqueue(func() {
		if r.endBy(now, int32(exit.Code)) && exit.StartError != "" {
			r.reason, r.message = "StartError", exit.StartError
		}
	})
}

// simulateInstead has a run whose real program was given up do, from now on, what is predicted for it.
func (w *worker) simulateInstead(c *container, r *run) {
	if c.run == r && !r.exited && r.ctx.Err() == nil {
		r.operator = nil
		w.scheduleExit(r, time.Now())
		w.announceProgram(c)
	}
}
