package diagnose

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// explainPod says what keeps pod from being ready, looking in the order in which a pod starts.
func explainPod(s *observe.State, pod *corev1.Pod) cause {
	why := cause{message: "it is still starting", transient: true}
	for _, look := range []func(*observe.State, *corev1.Pod) (cause, bool){
		endedByKubelet, lingering, unscheduled, onLostNode, containerTrouble, mountTrouble, notReady, overlong,
	} {
		if found, ok := look(s, pod); ok {
			why = found
			break
		}
	}
	why.pod = pod
	return why.fromLinks(podLink(pod))
}

func endedByKubelet(_ *observe.State, pod *corev1.Pod) (cause, bool) {
	if pod.Status.Phase != corev1.PodFailed || pod.Status.Reason == "" {
		return cause{}, false
	}
	return cause{chain: []link{nodeLink(pod.Spec.NodeName)}, reason: pod.Status.Reason, message: pod.Status.Message, fix: kubeletFix(pod.Status)}, true
}

func lingering(s *observe.State, pod *corev1.Pod) (cause, bool) {
	if pod.DeletionTimestamp == nil || pod.Status.Phase == corev1.PodFailed && len(pod.Finalizers) == 0 {
		return cause{}, false
	}
	if !overdue(s, pod) {
		return cause{message: "it is terminating", transient: true}, true
	}
	if why, lost := onLostNode(s, pod); lost {
		return why, true
	}
	return heldByFinalizers(kube.KindPod.Of(pod), pod.Finalizers), true
}

func unscheduled(s *observe.State, pod *corev1.Pod) (cause, bool) {
	if pod.Spec.NodeName != "" {
		return cause{}, false
	}
	_, c := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	if c == nil {
		return cause{
			message:   fmt.Sprintf("no scheduler called %q has taken it", pod.Spec.SchedulerName),
			fix:       "Correct or remove spec.schedulerName in the pod template, or run that scheduler.",
			transient: pod.Spec.SchedulerName == corev1.DefaultSchedulerName,
		}, true
	}
	why := cause{reason: c.Reason, message: c.Message, fix: schedulingFix(c.Reason, c.Message), missing: missingIn(pod.Namespace, c.Message)}
	// The rest says why evicting others would not help, which buries the reason.
	for _, tail := range []string{" no new claims to deallocate", " preemption:"} {
		why.message, _, _ = strings.Cut(why.message, tail)
	}
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		claim := observe.Find(s.PVCs, pod.Namespace, v.PersistentVolumeClaim.ClaimName)
		if claim == nil || claim.Status.Phase == corev1.ClaimBound {
			continue
		}
		if e := s.Warning(claim.UID, because("ProvisioningFailed", "FailedBinding")); e != nil {
			return cause{
				chain: []link{shortLink(kube.KindPersistentVolumeClaim.Of(claim))}, reason: e.Reason, message: e.Message, evidence: []string{why.String()},
				fix: "Set the claim's storageClassName to a class that exists (kubectl get storageclass), or create a PersistentVolume that fits it.",
			}, true
		}
	}
	return why, true
}

func nodeReady(node *corev1.Node) (corev1.NodeCondition, bool) {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c, c.Status == corev1.ConditionTrue
		}
	}
	return corev1.NodeCondition{Message: "it has never reported its state"}, false
}

func onLostNode(s *observe.State, pod *corev1.Pod) (cause, bool) {
	why := cause{chain: []link{nodeLink(pod.Spec.NodeName)}}
	node := s.Node(pod.Spec.NodeName)
	if node == nil {
		why.message, why.fix = "there is no such node", "Correct or remove spec.nodeName in the pod template."
		return why, true
	}
	c, ready := nodeReady(node)
	why.reason, why.message = c.Reason, c.Message
	why.fix = pick(c.Message, nodeHints, fmt.Sprintf("Bring the node back. If it is off for certain, kubectl delete node %s frees its pods; if it is not, they may run twice.", node.Name))
	return why, !ready
}

// containerTrouble explains the first container that cannot start or does not stay up.
func containerTrouble(s *observe.State, pod *corev1.Pod) (cause, bool) {
	for _, c := range kube.ContainerStatuses(pod) {
		container, waiting, end := containerLink(c.Name), c.State.Waiting, kube.LastEnd(c)
		if waiting != nil && !kube.IsStarting(waiting.Reason) && waiting.Reason != "CrashLoopBackOff" {
			why := cause{chain: []link{container}, reason: waiting.Reason, message: waiting.Message, missing: missingIn(pod.Namespace, waiting.Message)}
			why.fix, why.exits = startFix(waiting, why.missing), waiting.Reason == "RunContainerError" || waiting.Reason == "PostStartHookError"
			if strings.Contains(waiting.Reason, "ImagePull") {
				why.image = c.Image
			}
			if e := s.Warning(pod.UID, because("FailedToRetrieveImagePullSecret")); e != nil {
				why.evidence = []string{quote(e)}
			}
			return why, true
		}
		finished := c.State.Terminated != nil && end.ExitCode == 0 && (c.Ready || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways)
		recovered := c.State.Running != nil && (c.RestartCount < 2 || end != nil && end.Reason == "Unknown" || s.At.Sub(c.State.Running.StartedAt.Time) > 10*time.Minute)
		if end != nil && !finished && !recovered {
			return explainExit(s, pod, c, end).fromLinks(container), true
		}
	}
	return cause{}, false
}

func about(container, reason, text string) func(*corev1.Event) bool {
	return func(e *corev1.Event) bool {
		return e.Reason == reason && strings.HasSuffix(e.InvolvedObject.FieldPath, "{"+container+"}") && strings.Contains(e.Message, text)
	}
}

func explainExit(s *observe.State, pod *corev1.Pod, c corev1.ContainerStatus, end *corev1.ContainerStateTerminated) cause {
	why := cause{reason: end.Reason, message: fmt.Sprintf("exit code %d", end.ExitCode), exits: !podutil.IsPodTerminal(pod)}
	if end.StartedAt.Unix() > 0 { // one that never started says 1970
		why.message += fmt.Sprintf(" after %s", end.FinishedAt.Sub(end.StartedAt.Time))
	}
	if e := s.Warning(pod.UID, about(c.Name, "BackOff", "restarting")); e != nil {
		why.evidence = []string{fmt.Sprintf("CrashLoopBackOff after %s: %s", textfmt.Count(int(c.RestartCount), "restart"), e.Message)}
	}
	killed, hook := s.Warning(pod.UID, about(c.Name, "Killing", " probe")), s.Warning(pod.UID, about(c.Name, "FailedPostStartHook", ""))
	switch {
	case end.Reason == "OOMKilled":
		why.fix = fmt.Sprintf("Raise resources.limits.memory of container %s above what it uses. A higher limit lets it crowd its neighbours, so raise the request too.", c.Name)
	case hook != nil:
		why.reason, why.message, why.fix = hook.Reason, hook.Message, hookFix
	case killed != nil:
		why.reason, why.message = killed.Reason, killed.Message
		if e := s.Warning(pod.UID, func(e *corev1.Event) bool {
			return about(c.Name, "Unhealthy", "probe failed")(e) && !strings.HasPrefix(e.Message, "Readiness")
		}); e != nil {
			why.evidence = append([]string{quote(e)}, why.evidence...)
		}
		why.fix = fmt.Sprintf("Give container %s a startupProbe whose failureThreshold × periodSeconds is longer than its start. It holds the liveness probe back until then.", c.Name)
	case end.ExitCode == 0:
		why.fix = fmt.Sprintf("Container %s ends, and its pod restarts whatever ends. Keep its process in the foreground, or run it as a Job.", c.Name)
	default:
		why.fix = fmt.Sprintf("Mend what makes container %s (%s) exit, or use an image that does not.", c.Name, c.Image)
	}
	return why
}

func mountTrouble(s *observe.State, pod *corev1.Pod) (cause, bool) {
	_, sandbox := podutil.GetPodCondition(&pod.Status, corev1.PodReadyToStartContainers)
	e := s.Warning(pod.UID, because("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady"))
	if e == nil || pod.Status.Phase != corev1.PodPending || sandbox != nil && sandbox.Status == corev1.ConditionTrue {
		return cause{}, false
	}
	why := cause{reason: e.Reason, message: e.Message, missing: missingIn(pod.Namespace, e.Message)}
	if why.missing.Name == "" {
		why.missing = volumeSource(pod, e.Message)
	}
	switch {
	case why.missing.Name != "":
		why.fix = missingFix(why.missing)
	case e.Reason == "FailedAttachVolume":
		why.fix = "A ReadWriteOnce volume attaches to one node at a time. Set strategy.type to Recreate, which costs a short outage on each update, or give each replica its own claim with a StatefulSet."
	case e.Reason == "FailedMount":
		why.fix = "Correct the volume in the pod template, or create what it names."
	default:
		why.fix = fmt.Sprintf("Mend the network plugin on node %s.", pod.Spec.NodeName)
	}
	return why, true
}

func notReady(s *observe.State, pod *corev1.Pod) (cause, bool) {
	ready := podutil.GetPodReadyCondition(pod.Status)
	if ready == nil || ready.Status == corev1.ConditionTrue {
		return cause{}, false
	}
	if ready.Reason == "ReadinessGatesNotReady" {
		return cause{reason: ready.Reason, message: ready.Message,
			fix: "Run the controller that sets this condition, with permission to patch pods/status, or remove it from spec.readinessGates."}, true
	}
	for _, c := range kube.ContainerStatuses(pod) {
		if e := s.Warning(pod.UID, about(c.Name, "Unhealthy", "")); e != nil && !c.Ready && c.State.Running != nil {
			return cause{
				chain: []link{containerLink(c.Name)}, reason: e.Reason, message: e.Message, fix: probeFix(pod, c.Name),
				// A probe that fails may pass later. One that cannot be made never will.
				transient: !strings.Contains(e.Message, "errored") && s.At.Sub(c.State.Running.StartedAt.Time) < 2*time.Minute,
			}, true
		}
	}
	return cause{}, false
}

// overlong explains a pod that has been on its way for too long, after its events have expired or if they were not read.
func overlong(s *observe.State, pod *corev1.Pod) (cause, bool) {
	ready := podutil.GetPodReadyCondition(pod.Status)
	if ready == nil || ready.Status == corev1.ConditionTrue || podutil.IsPodTerminal(pod) || ready.LastTransitionTime.IsZero() {
		return cause{}, false
	}
	waited := s.At.Sub(ready.LastTransitionTime.Time)
	return cause{
		reason: ready.Reason, message: fmt.Sprintf("%s, for %s", cmp.Or(ready.Message, "it is not ready"), report.Duration(waited)),
		fix: "No event says why. See its containers' logs, and the kubelet's: " + command("describe", kube.KindPod.Of(pod), ""),
	}, waited >= DefaultDeadline
}
