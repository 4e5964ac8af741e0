package cause

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// podChecks look for what is wrong with a pod, in the order in which a pod starts. Each reports whether it found it.
var podChecks = []func(*observe.State, *corev1.Pod) (Cause, bool){
	endedByKubelet, terminating, awaitedDriver, unscheduled, OnLostNode, EndedByImageChange, failingContainer,
	failingMount, notReady, unreadyForLong,
}

// OfPod says what keeps pod from being ready.
func OfPod(s *observe.State, pod *corev1.Pod) Cause {
	for _, check := range podChecks {
		if c, found := check(s, pod); found {
			c = c.throughPod(pod).withSetupLead(s)
			c.Remedy = withOwner(s, pod, c.Remedy)
			return c
		}
	}
	if c, waits := runningInitContainer(pod); waits {
		c.Transient = true
		return c.throughPod(pod)
	}
	return Cause{Message: "it is still starting", Transient: true}.throughPod(pod)
}

// OfPastFailure explains a pod as it was when it failed or was restarted. s is a later state.
func OfPastFailure(s *observe.State, event observe.PodEvent) Cause {
	pod := event.Pod
	if c, ended := endedByKubelet(s, pod); ended {
		return c.throughPod(pod)
	}
	for _, status := range kube.ContainerStatuses(pod) {
		if event.Container != "" && status.Name != event.Container {
			continue // its restarts may be old ones
		}
		end := kube.LastTermination(status)
		if end != nil && (end.ExitCode != 0 || status.RestartCount > 0) {
			return ofExit(s, pod, status).throughPod(pod).withSetupLead(s)
		}
	}
	return OfPod(s, pod)
}

func (c Cause) throughPod(pod *corev1.Pod) Cause {
	c.Pod = pod
	return c.asKubeletRefusal().fromLinks(PodLink(pod))
}

func endedByKubelet(s *observe.State, pod *corev1.Pod) (Cause, bool) {
	if pod.Status.Phase != corev1.PodFailed || pod.Status.Reason == "" {
		return Cause{}, false
	}
	return Cause{
		Chain:   []Link{NodeLink(pod.Spec.NodeName)},
		Reason:  pod.Status.Reason,
		Message: pod.Status.Message,
		Remedy:  kubeletRemedy(pod.Status, isPinned(s, pod)).By(placementMeasures(s, pod)...),
	}, true
}

// placementMeasures returns what gets a better node for a pod that its kubelet has refused.
func placementMeasures(s *observe.State, pod *corev1.Pod) []measure.Measure {
	switch reason := pod.Status.Reason; {
	case reason == upstream.ReasonSysctlForbidden:
		return []measure.Measure{measure.UseNodesWithSysctls{Workload: graph.TemplateOwner(s, pod)}}
	case upstream.OutOfResource.In(reason) && isPinned(s, pod):
		return []measure.Measure{measure.PreferNode{Workload: graph.TemplateOwner(s, pod)}}
	}
	return nil
}

func terminating(s *observe.State, pod *corev1.Pod) (Cause, bool) {
	if pod.DeletionTimestamp == nil || pod.Status.Phase == corev1.PodFailed && len(pod.Finalizers) == 0 {
		return Cause{}, false
	}
	if c, lost := OnLostNode(s, pod); lost {
		c.Transient = !s.Overdue(pod) // the node may be back within the pod's grace period
		return c, true
	}
	if !s.Overdue(pod) {
		return Cause{Message: "it is terminating", Transient: true}, true
	}
	return HeldByFinalizers(kube.KindPod.Of(pod), pod.Finalizers), true
}

func unscheduled(s *observe.State, pod *corev1.Pod) (Cause, bool) {
	if pod.Spec.NodeName != "" {
		return Cause{}, false
	}
	_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	if scheduled == nil {
		return notTaken(s, pod), true
	}
	c := Cause{
		Reason:  scheduled.Reason,
		Message: upstream.WithoutPreemption(scheduled.Message),
		Remedy:  schedulingRemedy(s, pod, scheduled),
		Missing: upstream.MissingObject(pod.Namespace, scheduled.Message),
	}
	if policy, _ := upstream.RefusingPolicy(scheduled.Message); policy != "" { // it has refused the binding
		c.Remedy = RefusalRemedy(scheduled.Message)
	}
	if deeper, found := unboundClaim(s, pod); found {
		deeper.Evidence = []string{c.String()}
		return deeper, true
	}
	return c.withScaleUp(s, pod), true
}

// unboundClaim explains the first of a pod's claims that gets no volume.
func unboundClaim(s *observe.State, pod *corev1.Pod) (Cause, bool) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim := observe.Find(s.PVCs, pod.Namespace, volume.PersistentVolumeClaim.ClaimName)
		if claim == nil || claim.Status.Phase == corev1.ClaimBound {
			continue
		}
		event := s.Warning(claim.UID, WithReason(upstream.ReasonProvisioningFailed, upstream.ReasonFailedBinding))
		if event == nil {
			continue
		}
		return Cause{
			Chain:   []Link{{Object: kube.KindPersistentVolumeClaim.Of(claim), Short: true}},
			Reason:  event.Reason,
			Message: event.Message,
			Remedy: Advise("Set the claim's storageClassName to a class that exists (kubectl get storageclass), " +
				"or create a PersistentVolume that fits it."),
		}, true
	}
	return Cause{}, false
}

func failingMount(s *observe.State, pod *corev1.Pod) (Cause, bool) {
	_, sandbox := podutil.GetPodCondition(&pod.Status, corev1.PodReadyToStartContainers)
	if pod.Status.Phase != corev1.PodPending || sandbox != nil && sandbox.Status == corev1.ConditionTrue {
		return Cause{}, false
	}
	event := s.Warning(pod.UID, WithReason(
		upstream.ReasonFailedMount, upstream.ReasonFailedAttachVolume,
		upstream.ReasonFailedSandbox, upstream.ReasonNetworkNotReady,
	))
	if event == nil {
		return Cause{}, false
	}
	c := Cause{Reason: event.Reason, Message: event.Message}
	c.Missing = upstream.MissingObject(pod.Namespace, event.Message)
	if c.Missing.IsZero() {
		c.Missing = volumeSource(pod, upstream.VolumeLackingKey(event.Message))
	}
	switch {
	case !c.Missing.IsZero():
		c.Remedy = MissingRemedy(c.Missing)
	case event.Reason == upstream.ReasonFailedAttachVolume:
		c.Remedy = attachRemedy(s, pod, event.Message)
	case event.Reason == upstream.ReasonFailedMount:
		c.Remedy = Advise("Correct the volume in the pod template, or create what it names.")
	default:
		c.Remedy = Advise(fmt.Sprintf("Fix the network plugin on node %s.", pod.Spec.NodeName))
	}
	return c, true
}

// volumeSource returns the ConfigMap or Secret behind one of a pod's volumes, or the zero Ref.
func volumeSource(pod *corev1.Pod, name string) kube.Ref {
	for _, volume := range pod.Spec.Volumes {
		if volume.Name == name && volume.ConfigMap != nil {
			return kube.KindConfigMap.Named(pod.Namespace, volume.ConfigMap.Name)
		}
		if volume.Name == name && volume.Secret != nil {
			return kube.KindSecret.Named(pod.Namespace, volume.Secret.SecretName)
		}
	}
	return kube.Ref{}
}

// unreadyForLong explains a pod that has been unready for too long, when its events have expired or were not read.
func unreadyForLong(s *observe.State, pod *corev1.Pod) (Cause, bool) {
	ready := podutil.GetPodReadyCondition(pod.Status)
	if ready == nil || ready.Status == corev1.ConditionTrue || podutil.IsPodTerminal(pod) {
		return Cause{}, false
	}
	waited := s.At.Sub(ready.LastTransitionTime.Time)
	if ready.LastTransitionTime.IsZero() || waited < observe.DefaultDeadline {
		return Cause{}, false
	}
	if c, waits := runningInitContainer(pod); waits {
		c.Message += fmt.Sprintf(" after %s", report.Duration(waited))
		c.Remedy = Advise("See in that container's logs what it waits for.")
		return c, true
	}
	return Cause{
		Reason:  ready.Reason,
		Message: fmt.Sprintf("%s, for %s", cmp.Or(ready.Message, "it is not ready"), report.Duration(waited)),
		Remedy: Remedy{
			Advice:  "No event says why. See its containers' logs, and the kubelet's:",
			Command: Command{Verb: "describe", Object: kube.KindPod.Of(pod)},
		},
	}, true
}

// runningInitContainer explains a pod that waits for an init container.
func runningInitContainer(pod *corev1.Pod) (Cause, bool) {
	for _, container := range pod.Spec.InitContainers {
		running := kube.ContainerStatusOf(pod, container.Name).State.Running != nil
		if running && !podutil.IsRestartableInitContainer(&container) {
			chain := []Link{{Container: container.Name}}
			return Cause{Chain: chain, Message: "this init container has not finished", OfProgram: true}, true
		}
	}
	return Cause{}, false
}
