package kubelet

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/kubelet/status"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"
	statusutil "k8s.io/kubernetes/pkg/util/pod"

	"github.com/kubedry/kubedry/internal/kube"
)

// publish writes the pod's status if the API shows another.
func (w *worker) syncStatus(ctx context.Context) {
	if !w.writeStatus(ctx, w.status()) {
		w.syncBy(time.Now().Add(retryPeriod))
	}
}

func (w *worker) status() corev1.PodStatus {
	phase := corev1.PodRunning
	if slices.ContainsFunc(w.containers, func(c *container) bool { return c.role == appRole && c.run == nil }) {
		phase = corev1.PodPending
	}
	s := w.baseStatus(phase)
	w.setConditions(&s)
	return s
}

// publishLast writes a terminal status, and keeps trying until the API has it.
func (w *worker) writeFinalStatus(ctx context.Context, s corev1.PodStatus) {
	for !w.writeStatus(ctx, s) && sleep(ctx, retryPeriod) {
		w.readInbox()
	}
}

func (w *worker) writeStatus(ctx context.Context, s corev1.PodStatus) bool {
	if w.gone || w.syncedVersion == w.pod.ResourceVersion && equality.Semantic.DeepEqual(w.syncedStatus, s) || equality.Semantic.DeepEqual(w.pod.Status, s) {
		w.markSynced(s)
		return true
	}
	if !w.kubelet.waitUntilRunning(ctx) {
		return false
	}
	pod, _, unchanged, err := statusutil.PatchPodStatus(ctx, w.kubelet.client, w.pod.Namespace, w.pod.Name, w.pod.UID, w.pod.Status, s)
	if err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Updating pod status")
		w.syncedVersion = ""
		return false
	}
	if !unchanged {
		w.observePod(pod)
	}
	w.markSynced(s) // a server that emulates an older version drops some fields
	return true
}

func (w *worker) markSynced(s corev1.PodStatus) {
	w.syncedStatus, w.syncedVersion = s, w.pod.ResourceVersion
}

// finalStatus describes a pod whose containers have all stopped for good.
func (w *worker) finalStatus() corev1.PodStatus {
	phase := corev1.PodSucceeded
	for _, c := range w.containers {
		c.reportedFailure = nil
		if (c.role == initRole || c.role == appRole) && !c.succeeded() {
			phase = corev1.PodFailed
		}
	}
	s := w.baseStatus(phase)
	if w.stopping.setStatus != nil {
		w.stopping.setStatus(&s)
	}
	initialized := !slices.ContainsFunc(w.containers, func(c *container) bool { return c.role == initRole && !c.succeeded() })
	for i := range s.ContainerStatuses {
		if state := &s.ContainerStatuses[i].State; initialized && state.Waiting != nil {
			*state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
				Reason: "ContainerStatusUnknown", ExitCode: exitSIGKILL,
				Message: "The container could not be located when the pod was terminated",
			}}
		}
	}
	w.setConditions(&s)
	return s
}

// baseStatus fills in all but the conditions. What other writers own is kept.
func (w *worker) baseStatus(phase corev1.PodPhase) corev1.PodStatus {
	s := *w.pod.Status.DeepCopy()
	s.Phase, s.ObservedGeneration, s.NominatedNodeName = phase, w.pod.Generation, ""
	s.StartTime = new(apiTime(w.startTime))
	if s.HostIP == "" {
		for _, ip := range w.kubelet.hostIPs() {
			s.HostIP, s.HostIPs = cmp.Or(s.HostIP, ip), append(s.HostIPs, corev1.HostIP{IP: ip})
		}
	}
	if len(w.ips) > 0 && s.PodIP != w.ips[0] {
		s.PodIP, s.PodIPs = "", nil
		for _, ip := range w.ips {
			s.PodIP, s.PodIPs = cmp.Or(s.PodIP, ip), append(s.PodIPs, corev1.PodIP{IP: ip})
		}
	}
	if w.resizePending == "" {
		s.AllocatedResources = resourcehelper.PodRequests(w.pod, resourcehelper.PodResourcesOptions{})
		s.Resources = &corev1.ResourceRequirements{
			Requests: s.AllocatedResources,
			Limits:   resourcehelper.PodLimits(w.pod, resourcehelper.PodResourcesOptions{}),
		}
	}
	s.InitContainerStatuses, s.ContainerStatuses = nil, nil
	for _, c := range w.containers {
		switch status := w.containerStatus(c); c.role {
		case appRole:
			s.ContainerStatuses = append(s.ContainerStatuses, status)
		case ephemeralRole:
			status.Ready, status.Resources, status.AllocatedResources = false, nil, nil
			s.EphemeralContainerStatuses = slices.DeleteFunc(s.EphemeralContainerStatuses, func(other corev1.ContainerStatus) bool { return other.Name == status.Name })
			s.EphemeralContainerStatuses = append(s.EphemeralContainerStatuses, status)
		default:
			s.InitContainerStatuses = append(s.InitContainerStatuses, status)
		}
	}
	slices.SortFunc(s.ContainerStatuses, func(a, b corev1.ContainerStatus) int { return strings.Compare(a.Name, b.Name) })
	return s
}

func (w *worker) containerStatus(c *container) corev1.ContainerStatus {
	s := corev1.ContainerStatus{
		Name: c.spec.Name, Image: c.spec.Image, RestartCount: c.restarts, Ready: c.ready(), Started: new(c.started()),
		LastTerminationState: corev1.ContainerState{Terminated: c.previous},
	}
	for _, m := range c.spec.VolumeMounts {
		mount := corev1.VolumeMountStatus{Name: m.Name, MountPath: m.MountPath, ReadOnly: m.ReadOnly}
		if m.ReadOnly {
			mount.RecursiveReadOnly = new(corev1.RecursiveReadOnlyDisabled)
		}
		s.VolumeMounts = append(s.VolumeMounts, mount)
	}
	r := c.run
	if r != nil {
		s.ContainerID, s.Image, s.ImageID = r.id, kube.QualifiedImage(r.image), r.imageID
		s.Resources, s.AllocatedResources = &r.resources, r.resources.Requests
	}
	switch {
	case c.running() && !r.postStartFailed:
		s.State.Running = &corev1.ContainerStateRunning{StartedAt: apiTime(r.started)}
	case c.reportedFailure != nil:
		if s.State.Waiting = c.reportedFailure; r != nil {
			s.LastTerminationState.Terminated = r.terminated()
		}
	case r != nil:
		s.State.Terminated = r.terminated()
	case len(w.pod.Spec.InitContainers) > 0:
		s.State.Waiting = &corev1.ContainerStateWaiting{Reason: "PodInitializing"}
	default:
		s.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	}
	return s
}

func (w *worker) setConditions(s *corev1.PodStatus) {
	pod, old := w.pod, &w.pod.Status
	s.Conditions = slices.DeleteFunc(s.Conditions, func(c corev1.PodCondition) bool { return kubetypes.PodConditionByKubelet(c.Type) })
	if w.resizePending != "" {
		s.Conditions = append(s.Conditions, corev1.PodCondition{
			Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: corev1.PodReasonDeferred, Message: w.resizePending,
		})
	}
	sandbox := corev1.PodCondition{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionTrue}
	if w.ips == nil {
		sandbox.Status, sandbox.Reason, sandbox.Message = corev1.ConditionFalse, kubetypes.PodSandboxNotReadyReason, kubetypes.PodSandboxNotReadyMsgNoPodSandbox
	} else if podutil.IsPodPhaseTerminal(s.Phase) {
		sandbox.Status, sandbox.Reason, sandbox.Message = corev1.ConditionFalse, kubetypes.PodSandboxNotReadyReason, kubetypes.PodSandboxNotReadyMsgSandboxNotReady
	}
	all := slices.Concat(s.InitContainerStatuses, s.ContainerStatuses)
	s.Conditions = append(s.Conditions,
		sandbox,
		status.GeneratePodInitializedCondition(pod, old, all, s.Phase),
		status.GeneratePodReadyCondition(pod, old, s.Conditions, all, s.Phase),
		status.GenerateContainersReadyCondition(pod, old, all, s.Phase),
		corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
	)
	if w.restartingAll {
		s.Conditions = append(s.Conditions, corev1.PodCondition{Type: corev1.AllContainersRestarting, Status: corev1.ConditionTrue, Reason: "RestartAllContainersStarted"})
	}
	for i := range s.Conditions {
		c := &s.Conditions[i]
		if !kubetypes.PodConditionByKubelet(c.Type) {
			continue
		}
		c.ObservedGeneration, c.LastTransitionTime = pod.Generation, apiTime(time.Now())
		if _, was := podutil.GetPodCondition(old, c.Type); was != nil && was.Status == c.Status {
			c.LastTransitionTime = was.LastTransitionTime
		}
	}
}
