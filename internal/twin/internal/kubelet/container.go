package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubecontainer "k8s.io/kubernetes/pkg/kubelet/container"

	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

type role int

const (
	initRole role = iota
	sidecarRole
	appRole
	ephemeralRole
)

// Exit codes of a process that was signalled.
const (
	exitSIGKILL = 137
	exitSIGTERM = 143
)

// container is one entry of a pod's spec, over all of its runs.
type container struct {
	spec     *corev1.Container
	role     role
	run      *run // the latest; nil if there was none
	previous *corev1.ContainerStateTerminated
	restarts int32
	// failure is why the last attempt to start did not. A sync publishes before
	// it acts, so the API gets to see it one sync later, as shown.
	failure, reportedFailure *corev1.ContainerStateWaiting
}

// run is one execution of a container. Unless it has a script, its whole future
// is set when it starts, and changes only if it is stopped.
type run struct {
	behaviour.Prediction
	id, image, imageID string
	resources          corev1.ResourceRequirements
	started            time.Time

	ends            time.Time // zero if it would run for ever
	exitCode        int32
	reason, message string
	exited          bool // the kubelet has noticed the end
	stopRequested   bool // it was told to stop
	postStartFailed bool // its postStart hook failed, so it never counts as started
	mustRestart     bool // it starts again whatever the restart policy says

	startup, readiness, liveness *prober // nil where there is no such probe

	// console is nil for a run that ended before it was copied, and box until something needs its shell.
	*console
	shell *containerShell
	// script is nil unless its command is being simulated.
	script *shell.Process
	// offDuty ends what it does for its node or the control plane.
	stopServing context.CancelFunc
}

func newContainer(spec *corev1.Container, kind podutil.ContainerType) *container {
	c := &container{spec: spec, role: appRole}
	switch kind {
	case podutil.EphemeralContainers:
		c.role = ephemeralRole
	case podutil.InitContainers:
		if c.role = initRole; podutil.IsRestartableInitContainer(spec) {
			c.role = sidecarRole
		}
	}
	return c
}

func (c *container) running() bool   { return c.run != nil && !c.run.exited }
func (c *container) succeeded() bool { return c.run != nil && c.run.exited && c.run.exitCode == 0 }
func (c *container) started() bool {
	return c.running() && !c.run.postStartFailed && c.run.startup.passed()
}

func (c *container) ready() bool {
	if c.role == initRole {
		return c.succeeded() && !c.run.mustRestart
	}
	return c.started() && c.run.readiness.passed()
}

func (c *container) inCrashLoop() bool {
	return c.failure != nil && c.failure.Reason == kubecontainer.ErrCrashLoopBackOff.Error()
}

// shouldRun reports whether c is down and is to be started.
func (c *container) shouldRun(pod *corev1.Pod) bool {
	switch {
	case c.run == nil:
		return true
	case !c.run.exited, c.role == ephemeralRole:
		return false
	case c.run.mustRestart:
		return true
	case c.role == initRole && c.succeeded():
		return false
	}
	return podutil.ContainerShouldRestart(*c.spec, pod.Spec, c.run.exitCode)
}

// up reports whether the process answers on its ports.
func (r *run) up() bool { return due(r.started.Add(r.Startup)) && !due(r.ends) }

// endBy makes the run end at t, unless it ends sooner anyway.
func (r *run) endBy(t time.Time, code int32) bool {
	if !r.ends.IsZero() && !t.Before(r.ends) {
		return false
	}
	r.ends, r.exitCode, r.reason = t, code, "Error"
	if code == 0 {
		r.reason = "Completed"
	}
	return true
}

// noticed is when the kubelet learns of the end: at once if it asked for it.
func (r *run) exitNoticedAt() time.Time {
	if r.ends.IsZero() || r.stopRequested {
		return r.ends
	}
	return r.ends.Add(relistDelay)
}

// reap takes note that c's run has ended.
func (w *worker) handleExit(c *container) {
	r := c.run
	r.exited = true
	r.end()
	if r.shell == nil {
		return
	}
	defer r.shell.root.Discard()
	if r.message != "" || !w.kubelet.fleet.Lab { // a report would quote the message, which may hold anything
		return
	}
	r.message, _ = r.shell.Files.ReadFile(c.spec.TerminationMessagePath)
	if r.message == "" && r.exitCode != 0 && c.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		r.message = r.log.Text(kubecontainer.MaxContainerTerminationMessageLogLines)
	}
	r.message = r.message[max(0, len(r.message)-kubecontainer.MaxContainerTerminationMessageLength):]
}

func (r *run) terminated() *corev1.ContainerStateTerminated {
	return &corev1.ContainerStateTerminated{
		ExitCode: r.exitCode, Reason: r.reason, Message: r.message, ContainerID: r.id,
		StartedAt: apiTime(r.started), FinishedAt: apiTime(r.ends),
	}
}
