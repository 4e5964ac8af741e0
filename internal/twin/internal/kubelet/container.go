package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubecontainer "k8s.io/kubernetes/pkg/kubelet/container"

	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
	"github.com/kubedry/kubedry/internal/twin/internal/operatorhost"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

// role is the kind of a container. A sidecar is an init container with the restart policy Always.
type role int

const (
	initRole role = iota
	sidecarRole
	appRole
	ephemeralRole
)

// These are the exit codes of a process that a signal has ended.
const (
	exitSIGKILL = 137
	exitSIGTERM = 143
)

// container is one container of a pod's spec, over all of its runs.
type container struct {
	spec *corev1.Container
	role role
	// run is the latest run. It is nil if the container has never started.
	run *run
	// previous is how the run before the latest one ended.
	previous *corev1.ContainerStateTerminated
	restarts int32
	// failure is why the last attempt to start the container failed.
	failure *corev1.ContainerStateWaiting
	// reportedFailure is the failure that the pod's status shows. A sync writes the status before it acts, so this is
	// one sync behind.
	reportedFailure *corev1.ContainerStateWaiting
}

// run is one execution of a container. Unless it has a script or a real program, its whole future
// is set when it starts, and changes only if it is stopped.
type run struct {
	behaviour.Prediction
	id, image, imageID string
	resources          corev1.ResourceRequirements
	started            time.Time

	// ends is when the run ends, which may be in the future. It is zero if no end is in sight.
	ends            time.Time
	exitCode        int32
	reason, message string
	// exited is set once the kubelet has noticed the end.
	exited bool
	// shutdown is nil until the kubelet begins to stop the run.
	shutdown *shutdown
	// flaw takes effect unless the run has a script.
	flaw behaviour.Flaw
	// postStartFailed keeps the run from ever counting as started.
	postStartFailed bool
	// mustRestart has the container start again, whatever its restart policy says.
	mustRestart bool

	// A prober is nil if the container has no such probe.
	startup, readiness, liveness *prober

	// console is nil for a run that had ended before it was copied.
	*console
	// shell is nil until something needs it.
	shell *containerShell
	// script is nil unless the container's command is being simulated.
	script *shell.Process
	// operator is nil unless the container's real program runs.
	operator *operatorhost.Program
	// stopServing, if set, ends the run's work as an agent of its node or as a component of the control plane.
	stopServing context.CancelFunc
	// onRefresh, if set, is called each time the files of the pod's volumes have been brought up to date.
	onRefresh func()
}

func newContainer(spec *corev1.Container, kind podutil.ContainerType) *container {
	c := &container{spec: spec, role: appRole}
	switch {
	case kind == podutil.EphemeralContainers:
		c.role = ephemeralRole
	case kind == podutil.InitContainers && podutil.IsRestartableInitContainer(spec):
		c.role = sidecarRole
	case kind == podutil.InitContainers:
		c.role = initRole
	}
	return c
}

func (c *container) running() bool { return c.run != nil && !c.run.exited }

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

// shouldRun reports whether the container is down and is to be started.
// It mirrors ShouldContainerBeRestarted in k8s.io/kubernetes/pkg/kubelet/container/helpers.go.
func (c *container) shouldRun(pod *corev1.Pod) bool {
	switch {
	case c.run == nil:
		return true
	case !c.run.exited, c.role == ephemeralRole:
		return false
	case c.run.mustRestart, c.run.startsAgain():
		return true
	case c.role == initRole && c.succeeded():
		return false
	}
	return podutil.ContainerShouldRestart(*c.spec, pod.Spec, c.run.exitCode)
}

// up reports whether the process answers on its ports.
func (r *run) up() bool { return due(r.started.Add(r.Startup)) && !due(r.ends) }

// endBy makes the run end at t with an exit code, unless it ends by then anyway. It reports whether it changed the end.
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

// exitNoticedAt returns when the kubelet learns of the run's end. It learns at once of an end that it asked for.
func (r *run) exitNoticedAt() time.Time {
	if r.ends.IsZero() || r.shutdown != nil {
		return r.ends
	}
	return r.ends.Add(relistDelay)
}

// handleExit records that a container's run has ended, and frees its files.
func (w *worker) handleExit(c *container) {
	r := c.run
	r.exited = true
	r.end()
	if r.shell == nil {
		return
	}
	defer r.shell.root.Discard()
	// A termination message may hold anything, and a rehearsal's report would quote it. So only a lab reads it.
	if r.message == "" && w.kubelet.fleet.Lab {
		r.message = c.terminationMessage()
	}
}

// terminationMessage reads the message of a run that has a shell, from its file or else from its log.
// It mirrors getTerminationMessage in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_container.go.
func (c *container) terminationMessage() string {
	r := c.run
	message, _ := r.shell.Files.ReadFile(c.spec.TerminationMessagePath) // a missing file is an empty message
	fallsBackToLogs := c.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError
	if message == "" && r.exitCode != 0 && fallsBackToLogs {
		message = r.log.Text(kubecontainer.MaxContainerTerminationMessageLogLines)
	}
	return message[max(0, len(message)-kubecontainer.MaxContainerTerminationMessageLength):]
}

// terminated returns the state of the run once it has ended.
func (r *run) terminated() *corev1.ContainerStateTerminated {
	return &corev1.ContainerStateTerminated{
		ExitCode: r.exitCode, Reason: r.reason, Message: r.message, ContainerID: r.id,
		StartedAt: apiTime(r.started), FinishedAt: apiTime(r.ends),
	}
}
