package kubelet

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/kubelet/status"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"
	statusutil "k8s.io/kubernetes/pkg/util/pod"

	"github.com/kubedry/kubedry/internal/kube"
)

// syncStatus writes the pod's status if the API shows another. If the write fails, a later sync tries again.
func (w *worker) syncStatus(ctx context.Context) {
	if written := w.writeStatus(ctx, w.status()); !written {
		w.syncBy(time.Now().Add(retryPeriod))
	}
}

// status returns the status of a pod that has not finished.
// It mirrors generateAPIPodStatus in k8s.io/kubernetes/pkg/kubelet/kubelet_pods.go.
func (w *worker) status() corev1.PodStatus {
	phase := corev1.PodRunning
	if slices.ContainsFunc(w.containers, func(c *container) bool { return c.role == appRole && c.run == nil }) {
		phase = corev1.PodPending
	}
	s := w.baseStatus(phase)
	w.setConditions(&s)
	return s
}

// writeFinalStatus writes a terminal status, and keeps trying until the API has it or ctx ends.
func (w *worker) writeFinalStatus(ctx context.Context, s corev1.PodStatus) {
	for !w.writeStatus(ctx, s) {
		if !sleep(ctx, retryPeriod) {
			return
		}
		w.readInbox()
	}
}

// writeStatus writes the pod's status, unless there is no need to. It returns false if it has to be tried again.
func (w *worker) writeStatus(ctx context.Context, s corev1.PodStatus) bool {
	if w.gone || w.isSynced(s) {
		w.markSynced(s)
		return true
	}
	if !w.kubelet.waitUntilRunning(ctx) {
		return false
	}
	pod, err := sendStatus(ctx, w.kubelet.client, w.pod, s)
	if err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Updating pod status")
		w.syncedVersion = ""
		return false
	}
	if pod != nil {
		w.observePod(pod)
	}
	// A server that emulates an older version drops some fields, so the pod's own status may never equal s.
	w.markSynced(s)
	return true
}

// sendStatus gives a pod a status, and returns the pod as it is then. It may return nil if nothing has changed.
//
// A real kubelet always sends a patch. While the pod is as the kubelet knows it, an update has the same result and
// passes the same admission, and takes half the work.
func sendStatus(
	ctx context.Context, client kubernetes.Interface, known *corev1.Pod, s corev1.PodStatus,
) (*corev1.Pod, error) {
	wanted := *known
	wanted.Status = s
	pod, err := client.CoreV1().Pods(known.Namespace).UpdateStatus(ctx, &wanted, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) {
		pod, _, _, err = statusutil.PatchPodStatus(ctx, client, known.Namespace, known.Name, known.UID, known.Status, s)
	}
	return pod, err
}

// isSynced reports whether the API has a status, or has accepted it and not changed the pod since.
func (w *worker) isSynced(s corev1.PodStatus) bool {
	if w.syncedVersion == w.pod.ResourceVersion && equality.Semantic.DeepEqual(w.syncedStatus, s) {
		return true
	}
	return equality.Semantic.DeepEqual(w.pod.Status, s)
}

func (w *worker) markSynced(s corev1.PodStatus) {
	w.syncedStatus, w.syncedVersion = s, w.pod.ResourceVersion
}

// finalStatus returns the status of a pod whose containers have all stopped for good.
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
	initialized := !slices.ContainsFunc(w.containers, func(c *container) bool {
		return c.role == initRole && !c.succeeded()
	})
	if initialized {
		terminateWaitingContainers(&s)
	}
	w.setConditions(&s)
	return s
}

// terminateWaitingContainers gives each container that never ran a terminated state.
// It mirrors TerminatePod in k8s.io/kubernetes/pkg/kubelet/status/status_manager.go.
func terminateWaitingContainers(s *corev1.PodStatus) {
	for i := range s.ContainerStatuses {
		state := &s.ContainerStatuses[i].State
		if state.Waiting != nil {
			*state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
				Reason:   "ContainerStatusUnknown",
				Message:  "The container could not be located when the pod was terminated",
				ExitCode: exitSIGKILL,
			}}
		}
	}
}

// baseStatus returns the pod's status with all but its conditions brought up to date. It keeps the fields that other
// writers own.
func (w *worker) baseStatus(phase corev1.PodPhase) corev1.PodStatus {
	s := *w.pod.Status.DeepCopy()
	s.Phase, s.ObservedGeneration, s.NominatedNodeName = phase, w.pod.Generation, ""
	s.StartTime = new(apiTime(w.startTime))
	w.setAddresses(&s)
	if w.resizePending == "" {
		s.AllocatedResources = resourcehelper.PodRequests(w.pod, resourcehelper.PodResourcesOptions{})
		s.Resources = &corev1.ResourceRequirements{
			Requests: s.AllocatedResources,
			Limits:   resourcehelper.PodLimits(w.pod, resourcehelper.PodResourcesOptions{}),
		}
	}
	w.setContainerStatuses(&s)
	return s
}

func (w *worker) setAddresses(s *corev1.PodStatus) {
	if s.HostIP == "" {
		hostIPs := w.kubelet.hostIPs()
		s.HostIP = hostIPs[0]
		for _, ip := range hostIPs {
			s.HostIPs = append(s.HostIPs, corev1.HostIP{IP: ip})
		}
	}
	if len(w.ips) > 0 && s.PodIP != w.ips[0] {
		s.PodIP, s.PodIPs = w.ips[0], nil
		for _, ip := range w.ips {
			s.PodIPs = append(s.PodIPs, corev1.PodIP{IP: ip})
		}
	}
}

func (w *worker) setContainerStatuses(s *corev1.PodStatus) {
	s.InitContainerStatuses, s.ContainerStatuses = nil, nil
	for _, c := range w.containers {
		status := w.containerStatus(c)
		switch c.role {
		case appRole:
			s.ContainerStatuses = append(s.ContainerStatuses, status)
		case ephemeralRole:
			// The worker does not know the ephemeral containers that came with a copy, so their statuses must stay.
			status.Ready, status.Resources, status.AllocatedResources = false, nil, nil
			isSame := func(other corev1.ContainerStatus) bool { return other.Name == status.Name }
			s.EphemeralContainerStatuses = append(slices.DeleteFunc(s.EphemeralContainerStatuses, isSame), status)
		default:
			s.InitContainerStatuses = append(s.InitContainerStatuses, status)
		}
	}
	slices.SortFunc(s.ContainerStatuses, func(a, b corev1.ContainerStatus) int {
		return strings.Compare(a.Name, b.Name)
	})
}

// containerStatus mirrors convertToAPIContainerStatuses in k8s.io/kubernetes/pkg/kubelet/kubelet_pods.go.
func (w *worker) containerStatus(c *container) corev1.ContainerStatus {
	s := corev1.ContainerStatus{
		Name:                 c.spec.Name,
		Image:                c.spec.Image,
		RestartCount:         c.restarts,
		Ready:                c.ready(),
		Started:              new(c.started()),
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
	case c.role == sidecarRole && c.succeeded(): // a kubelet shows no back-off for an init container that exited with 0
		s.State.Terminated = r.terminated()
	case c.reportedFailure != nil && (c.running() || c.shouldRun(w.pod)):
		s.State.Waiting = c.reportedFailure
		if r != nil {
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

// setConditions replaces the conditions that a kubelet owns, in the order of generateAPIPodStatus in
// k8s.io/kubernetes/pkg/kubelet/kubelet_pods.go.
func (w *worker) setConditions(s *corev1.PodStatus) {
	pod, old := w.pod, &w.pod.Status
	s.Conditions = slices.DeleteFunc(s.Conditions, func(c corev1.PodCondition) bool {
		return kubetypes.PodConditionByKubelet(c.Type)
	})
	s.Conditions = append(s.Conditions, w.resizeConditions()...)
	all := slices.Concat(s.InitContainerStatuses, s.ContainerStatuses)
	s.Conditions = append(s.Conditions,
		w.sandboxCondition(s.Phase),
		status.GeneratePodInitializedCondition(pod, old, all, s.Phase),
		status.GeneratePodReadyCondition(pod, old, s.Conditions, all, s.Phase),
		status.GenerateContainersReadyCondition(pod, old, all, s.Phase),
		corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
	)
	if w.restartingAll {
		s.Conditions = append(s.Conditions, corev1.PodCondition{
			Type:   corev1.AllContainersRestarting,
			Status: corev1.ConditionTrue,
			Reason: "RestartAllContainersStarted",
		})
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

// sandboxCondition mirrors GeneratePodReadyToStartContainersCondition in
// k8s.io/kubernetes/pkg/kubelet/status/generate.go.
func (w *worker) sandboxCondition(phase corev1.PodPhase) corev1.PodCondition {
	condition := corev1.PodCondition{
		Type:   corev1.PodReadyToStartContainers,
		Status: corev1.ConditionFalse,
		Reason: kubetypes.PodSandboxNotReadyReason,
	}
	switch {
	case w.ips == nil:
		condition.Message = kubetypes.PodSandboxNotReadyMsgNoPodSandbox
	case podutil.IsPodPhaseTerminal(phase):
		condition.Message = kubetypes.PodSandboxNotReadyMsgSandboxNotReady
	default:
		condition.Status, condition.Reason = corev1.ConditionTrue, ""
	}
	return condition
}
