package cause

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/corefile"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// slowProbeGrace is how long after a container's start a failing probe may only mean a slow start.
const slowProbeGrace = 2 * time.Minute

// failingContainer explains the first container that cannot start or does not stay up.
func failingContainer(s *observe.State, pod *corev1.Pod) (Cause, bool) {
	for _, status := range kube.ContainerStatuses(pod) {
		waiting := status.State.Waiting
		if waiting != nil && !kube.IsStarting(waiting.Reason) && waiting.Reason != upstream.ReasonCrashLoopBackOff {
			return ofFailedStart(s, pod, status), true
		}
		if kube.LastTermination(status) != nil && !isFinished(pod, status) && !hasRecovered(s.At, status) {
			return ofExit(s, pod, status), true
		}
	}
	return Cause{}, false
}

// isFinished reports whether a container has ended well, and is not meant to run again.
func isFinished(pod *corev1.Pod, status corev1.ContainerStatus) bool {
	end := status.State.Terminated
	runsOnce := pod.Spec.RestartPolicy != corev1.RestartPolicyAlways ||
		slices.ContainsFunc(pod.Spec.InitContainers, func(container corev1.Container) bool {
			return container.Name == status.Name && !podutil.IsRestartableInitContainer(&container)
		})
	return end != nil && end.ExitCode == 0 && (status.Ready || runsOnce)
}

// hasRecovered reports whether a container that has ended before runs again, with no sign of a loop.
func hasRecovered(now time.Time, status corev1.ContainerStatus) bool {
	running := status.State.Running
	if running == nil {
		return false
	}
	rebooted := kube.LastTermination(status).Reason == upstream.ReasonUnknown
	return status.RestartCount < 2 || rebooted || now.Sub(running.StartedAt.Time) > kube.CrashBackOffReset
}

func ofFailedStart(s *observe.State, pod *corev1.Pod, status corev1.ContainerStatus) Cause {
	waiting := status.State.Waiting
	missing := upstream.MissingObject(pod.Namespace, waiting.Message)
	c := Cause{
		Chain:   []Link{{Container: status.Name}},
		Reason:  waiting.Reason,
		Message: waiting.Message,
		Missing: missing,
		Remedy:  startRemedy(waiting, missing),
	}
	c.Exits = c.Reason == upstream.ReasonRunContainerError || c.Reason == upstream.ReasonPostStartHookError
	if upstream.ImagePull.In(waiting.Reason) {
		c.Image = status.Image
		if event := s.Warning(pod.UID, WithReason(upstream.ReasonNoImagePullSecret)); event != nil {
			c.Evidence = []string{Quote(event)}
		}
	}
	return c
}

// containerEvent returns the latest event about one container that has the reason and a matching message, or nil.
func containerEvent(
	s *observe.State, pod *corev1.Pod, container, reason string, match func(string) bool,
) *corev1.Event {
	return s.Warning(pod.UID, func(e *corev1.Event) bool {
		return e.Reason == reason && upstream.IsAboutContainer(e, container) && match(e.Message)
	})
}

func anyMessage(string) bool { return true }

// ofExit explains the latest end of a container, which must have had one.
func ofExit(s *observe.State, pod *corev1.Pod, status corev1.ContainerStatus) Cause {
	name, end := status.Name, kube.LastTermination(status)
	c := Cause{
		Chain:   []Link{{Container: name}},
		Reason:  end.Reason,
		Message: fmt.Sprintf("exit code %d", end.ExitCode),
		Exits:   !podutil.IsPodTerminal(pod),
	}
	if end.StartedAt.Unix() > 0 { // a container that never started says 1970
		c.Message += fmt.Sprintf(" after %s", end.FinishedAt.Sub(end.StartedAt.Time))
	}
	if backOff := containerEvent(s, pod, name, upstream.ReasonBackOff, upstream.BackOffRestarting.In); backOff != nil {
		restarts := textfmt.Count(int(status.RestartCount), "restart")
		c.Evidence = []string{fmt.Sprintf("CrashLoopBackOff after %s: %s", restarts, backOff.Message)}
	}
	failedHook := containerEvent(s, pod, name, upstream.ReasonFailedPostStartHook, anyMessage)
	killed := containerEvent(s, pod, name, upstream.ReasonKilling, upstream.KilledByProbe.In)
	lastProbe := probeThatEndedPod(s, pod, name)
	waitForStart := measure.WaitForStart{Container: inTemplate(s, pod, name)}
	switch {
	case end.Reason == upstream.ReasonOOMKilled:
		c.Remedy = Advise(fmt.Sprintf("Raise resources.limits.memory of container %s above what it uses. "+
			"A higher limit lets it crowd its neighbours, so raise the request too.", name))
	case end.Reason == upstream.ReasonUnknown:
		c.Remedy = Advise("The container was lost with its node or its runtime, as in a reboot. " +
			"If it does not start again, look at the kubelet's log.")
	case failedHook != nil:
		c.Reason, c.Message = failedHook.Reason, failedHook.Message
		c.Remedy = Advise(fixPostStartHook)
	case killed != nil:
		c.Reason, c.Message = killed.Reason, killed.Message
		if failure := containerEvent(s, pod, name, upstream.ReasonUnhealthy, isFatalProbeFailure); failure != nil {
			c.Evidence = append([]string{Quote(failure)}, c.Evidence...)
		}
		c.Remedy = fatalProbeRemedy(containerNamed(pod, name)).By(waitForStart)
	case lastProbe != nil:
		c.Evidence = []string{fmt.Sprintf("The kubelet stopped it, and it ended with %s", c.Message)}
		c.Reason, c.Message = lastProbe.Reason, lastProbe.Message
		c.Remedy = fatalProbeRemedy(containerNamed(pod, name)).By(waitForStart)
	case strings.HasPrefix(end.Message, kube.KubectlFailed):
		c.OfProgram = true
		c.Message += "; " + end.Message
		c.Remedy = kubectlRemedy(pod, name, end.Message)
	case strings.HasPrefix(end.Message, corefile.LoopDetected):
		c.Message += "; " + end.Message
		c.Remedy = Advise("Have the Corefile forward to a server other than CoreDNS itself. " +
			"To forward to /etc/resolv.conf, its pods need dnsPolicy: Default.")
	case end.ExitCode == 0:
		c.Remedy = Advise(fmt.Sprintf("Container %s ends, and its pod restarts whatever ends. "+
			"Keep its process in the foreground, or %s.", name, wayToRunOnce(pod)))
	default:
		c.OfProgram = end.Reason == upstream.ReasonError
		c.Remedy = Advise(fmt.Sprintf(
			"Fix what makes container %s (%s) exit, or use an image that does not.", name, status.Image))
		if refused, found := refusedCorefile(s, pod, name); found && end.ExitCode == 1 {
			c.Evidence = append([]string{fmt.Sprintf("It ends with %s", c.Message)}, c.Evidence...)
			c.Chain, c.OfProgram = append(c.Chain, refused.Chain...), false
			c.Reason, c.Message, c.Remedy = refused.Reason, refused.Message, refused.Remedy
		}
	}
	return c
}

// probeThatEndedPod returns the failure of a probe for which the kubelet killed a whole pod, or nil. It does that if no
// app container would be left to run, and its Killing event then names no probe.
func probeThatEndedPod(s *observe.State, pod *corev1.Pod, container string) *corev1.Event {
	endedUnasked := podutil.IsPodTerminal(pod) && pod.DeletionTimestamp == nil
	isApp := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container })
	if !endedUnasked || !isApp || containerEvent(s, pod, container, upstream.ReasonKilling, anyMessage) == nil {
		return nil
	}
	return containerEvent(s, pod, container, upstream.ReasonUnhealthy, isFatalProbeFailure)
}

// containerNamed returns one of a pod's containers or init containers. It is zero if there is none of that name.
func containerNamed(pod *corev1.Pod, name string) corev1.Container {
	return ptr.Deref(kube.ContainerNamed(&pod.Spec, name), corev1.Container{})
}

// wayToRunOnce says, as the end of a sentence, how a container of such a pod can run to its end.
func wayToRunOnce(pod *corev1.Pod) string {
	switch owner := kube.ControllerOf(pod); {
	case owner.IsZero():
		return "set the pod's restartPolicy to OnFailure"
	case owner.Is(kube.KindDaemonSet), len(pod.Spec.Containers) > 1:
		return "make it an init container, beside a container that stays"
	}
	return "run it as a Job"
}

// fatalProbeRemedy answers a container that its liveness probe or its startup probe has killed.
func fatalProbeRemedy(container corev1.Container) Remedy {
	if container.StartupProbe != nil {
		return Advise(fmt.Sprintf("Check that container %s answers its startupProbe and its livenessProbe. "+
			"If it is only slow to start, raise the failureThreshold of the startupProbe.", container.Name))
	}
	return Advise(fmt.Sprintf("Give container %s a startupProbe whose failureThreshold × periodSeconds is "+
		"longer than its start. It holds the liveness probe back until then.", container.Name))
}

// isFatalProbeFailure reports whether a message is the failure of a liveness probe or a startup probe.
func isFatalProbeFailure(message string) bool {
	return upstream.ProbeFailed.In(message) && !upstream.OfReadinessProbe(message)
}

// notReady explains a pod that runs, and that a readiness gate or a probe keeps from being ready.
func notReady(s *observe.State, pod *corev1.Pod) (Cause, bool) {
	ready := podutil.GetPodReadyCondition(pod.Status)
	if ready == nil || ready.Status == corev1.ConditionTrue {
		return Cause{}, false
	}
	if ready.Reason == upstream.ReasonReadinessGatesNotReady {
		remedy := Advise("Run the controller that sets this condition, with permission to patch pods/status, " +
			"or remove it from spec.readinessGates.")
		return Cause{Reason: ready.Reason, Message: ready.Message, Remedy: remedy}, true
	}
	for _, status := range kube.ContainerStatuses(pod) {
		if status.Ready || status.State.Running == nil {
			continue
		}
		event := containerEvent(s, pod, status.Name, upstream.ReasonUnhealthy, anyMessage)
		if event == nil {
			continue
		}
		// A probe that fails may pass later. One that cannot be made never will.
		justStarted := s.At.Sub(status.State.Running.StartedAt.Time) < slowProbeGrace
		readiness := containerNamed(pod, status.Name).ReadinessProbe
		return Cause{
			Chain:     []Link{{Container: status.Name}},
			Reason:    event.Reason,
			Message:   probeMessage(event, readiness, ready.LastTransitionTime.Time),
			Remedy:    probeRemedy(s, pod, status.Name),
			Transient: justStarted && !upstream.ProbeErrored.In(event.Message),
		}, true
	}
	return Cause{}, false
}

func probeRemedy(s *observe.State, pod *corev1.Pod, container string) Remedy {
	advice := "Point the probe of container %s at a port and path that it serves. " +
		"A port given by name must be among its ports."
	if hasExecProbe(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), container) {
		advice = "Run the probe's command in container %s, and fix it or what it depends on."
	}
	remedy := Advise(fmt.Sprintf(advice, container))
	if s.WorkloadOf(pod).Is(kube.KindDeployment) {
		return remedy.Or("If it is only slow to start, raise progressDeadlineSeconds.")
	}
	return remedy
}

// hasExecProbe reports whether the readiness probe of the container with that name runs a command.
func hasExecProbe(containers []corev1.Container, name string) bool {
	return slices.ContainsFunc(containers, func(c corev1.Container) bool {
		return c.Name == name && c.ReadinessProbe != nil && c.ReadinessProbe.Exec != nil
	})
}

// IsFailingExecProbe reports whether the cause is the failure of a readiness probe that runs a command.
func (c Cause) IsFailingExecProbe() bool {
	return c.Reason == upstream.ReasonUnhealthy && slices.ContainsFunc(c.Chain, func(link Link) bool {
		return link.Container != "" && hasExecProbe(c.Pod.Spec.Containers, link.Container)
	})
}

// ProbeHasFailed reports whether the cause is a readiness probe that has used up its failureThreshold by now.
// Such a cause may still be transient.
func (c Cause) ProbeHasFailed(now time.Time) bool {
	if c.Reason != upstream.ReasonUnhealthy {
		return false
	}
	return slices.ContainsFunc(c.Pod.Spec.Containers, func(container corev1.Container) bool {
		status := kube.ContainerStatusOf(c.Pod, container.Name)
		probed := container.ReadinessProbe != nil && ptr.Deref(status.Started, true) && status.State.Running != nil
		if !probed || status.Ready {
			return false
		}
		return now.Sub(status.State.Running.StartedAt.Time) > kube.TimeToFailureThreshold(container.ReadinessProbe)
	})
}
