package kubelet

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/events"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

const (
	// minimumGrace is the time that a process gets after SIGTERM, however much its preStop hook has used up. It is
	// minimumGracePeriodInSeconds in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_manager.go.
	minimumGrace = 2 * time.Second
	// hookOvertime is how long a preStop hook may overrun the grace period. A real hook goes on until its container has
	// exited, so one that sleeps for exactly the grace period is not cut off.
	hookOvertime = 100 * time.Millisecond
)

// shutdown is the way of one run from its preStop hook to SIGTERM and SIGKILL.
// It mirrors killContainer in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_container.go.
type shutdown struct {
	// deadline is the end of the grace period.
	deadline time.Time
	// hook is set while the preStop hook runs.
	hook *corev1.LifecycleHandler
	// waitsForTurn is set for a sidecar while the containers after it run.
	waitsForTurn bool
	// signalled is when SIGTERM was sent. It is zero until then.
	signalled time.Time
	// startsAgain is set if the kubelet is to start the container as soon as this run has ended.
	startsAgain bool
}

// signalDue returns when SIGTERM is sent at the latest. It returns the zero time if s is nil or it has been sent.
func (s *shutdown) signalDue() time.Time {
	switch {
	case s == nil || !s.signalled.IsZero():
		return time.Time{}
	case s.hook != nil:
		return s.deadline.Add(hookOvertime)
	}
	return s.deadline
}

// stop begins a container's shutdown, or brings its deadline forward. It does not wait.
func (w *worker) stop(c *container, deadline time.Time, waitsForTurn bool) {
	r := c.run
	if r.shutdown == nil {
		r.shutdown = &shutdown{}
		if !due(deadline) {
			w.preStop(c)
		}
	}
	r.shutdown.deadline, r.shutdown.waitsForTurn = earliest(r.shutdown.deadline, deadline), waitsForTurn
	w.advanceShutdown(c)
}

// advanceShutdown sends SIGTERM to a container that is being stopped once nothing holds that up, and schedules SIGKILL.
func (w *worker) advanceShutdown(c *container) {
	r, s := c.run, c.run.shutdown
	if s == nil {
		return
	}
	if s.signalled.IsZero() {
		if isHeldUp := s.hook != nil || s.waitsForTurn; isHeldUp && !due(s.signalDue()) {
			return
		}
		if s.hook != nil && s.hook.Exec != nil { // the command dies with the container
			w.event(c, corev1.EventTypeWarning, events.FailedPreStopHook, "PreStopHook failed")
		}
		s.hook, s.signalled = nil, time.Now()
		r.terminate()
	}
	kill := s.signalled.Add(minimumGrace)
	if kill.Before(s.deadline) {
		kill = s.deadline
	}
	r.endBy(kill, exitSIGKILL)
}

// gotSIGTERM reports whether the kubelet has sent SIGTERM to the run.
func (r *run) gotSIGTERM() bool { return r.shutdown != nil && !r.shutdown.signalled.IsZero() }

// terminate sends SIGTERM to the run.
func (r *run) terminate() {
	if r.stopServing != nil {
		r.stopServing()
	}
	if r.operator != nil {
		r.operator.Terminate()
	}
	if r.script != nil && r.ScriptDecidesShutdown {
		go r.script.Signal(shell.SIGTERM)
		return
	}
	// A server that is up shuts down cleanly. Anything else dies of the signal.
	code := int32(exitSIGTERM)
	if r.up() && r.Exit == nil {
		code = 0
	}
	r.endBy(time.Now().Add(r.Shutdown), code)
}

// restart stops a container so that it starts again, whatever its restart policy says. message is that of the event.
func (w *worker) restart(c *container, message string) {
	if c.run.shutdown == nil {
		w.kill(c, message, w.gracePeriod(), true)
	}
}

// kill stops one container of a pod that goes on. message is that of the event.
func (w *worker) kill(c *container, message string, grace time.Duration, startsAgain bool) {
	w.event(c, corev1.EventTypeNormal, events.KillingContainer, "%s", message)
	w.stop(c, time.Now().Add(grace), false)
	c.run.shutdown.startsAgain = startsAgain
}

// killMessage words a reason to kill a container as computePodActions and computeInitContainerActions do, in
// k8s.io/kubernetes/pkg/kubelet/kuberuntime.
func (c *container) killMessage(reason string, startsAgain bool) string {
	switch {
	case c.role == sidecarRole:
		return fmt.Sprintf("Init container %s %s", c.spec.Name, reason)
	case startsAgain:
		return fmt.Sprintf("Container %s %s, will be restarted", c.spec.Name, reason)
	}
	return fmt.Sprintf("Container %s %s", c.spec.Name, reason)
}

// startAgain starts the containers that the kubelet has stopped in order to restart them. A kubelet does both in one
// sync, so no status shows them as ended. If that start fails, the restart policy decides whether there is another.
// It mirrors steps 3 to 8 of SyncPod in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_manager.go.
func (w *worker) startAgain(ctx context.Context) {
	if w.sandbox == nil || w.networkError() != nil {
		return
	}
	for _, c := range w.containers {
		if c.run != nil && c.run.exited && c.run.startsAgain() {
			c.run.shutdown.startsAgain = false
			w.start(ctx, c)
		}
	}
}

func (r *run) startsAgain() bool { return r.shutdown != nil && r.shutdown.startsAgain }
