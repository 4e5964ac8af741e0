package kubelet

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
)

// resize gives running containers the resources of a changed spec. If the node has no room, or a container uses more
// memory than its new limit, it leaves the resize for a later sync. It mirrors handlePodResourcesResize in
// k8s.io/kubernetes/pkg/kubelet/allocation/allocation_manager.go.
func (w *worker) resize(ctx context.Context) {
	var changed []*container
	for _, c := range w.containers {
		if c.running() && !equality.Semantic.DeepEqual(c.run.resources, c.spec.Resources) {
			changed = append(changed, c)
		}
	}
	if len(changed) == 0 {
		w.resizePending, w.resizeError = "", ""
		return
	}
	wasPending := w.resizePending != ""
	w.resizePending = w.resourceShortage(ctx)
	if w.resizePending != "" {
		if !wasPending {
			w.warn(events.ResizeDeferred, "Pod resize Deferred: %s", w.resizePending)
		}
		return
	}
	logger, recorder := klog.FromContext(ctx), w.kubelet.recorder
	hadFailed := w.resizeError != ""
	if !hadFailed {
		started := events.PodResizeStartedMsg(logger, w.pod, w.pod.Generation)
		recorder.Event(w.pod, corev1.EventTypeNormal, events.ResizeStarted, started)
	}
	w.resizeError = w.limitsBelowUsage(changed)
	if w.resizeError != "" {
		if !hadFailed {
			w.warn(events.ResizeError, "%s", events.PodResizeErrorMsg(logger, w.pod, w.pod.Generation, w.resizeError))
		}
		return
	}
	for _, c := range changed {
		if resizeNeedsRestart(c) {
			w.restart(c, fmt.Sprintf("Container %s resize requires restart", c.spec.Name))
		}
		c.run.resources = c.spec.Resources
		w.enforceMemoryLimit(c.run)
		w.limitRequests(c.run)
	}
	completed := events.PodResizeCompletedMsg(logger, w.pod, w.pod.Generation)
	recorder.Event(w.pod, corev1.EventTypeNormal, events.ResizeCompleted, completed)
}

// limitsBelowUsage says which new memory limits are no more than their containers use, or returns "" if none is.
// A container that is restarted for its resize does not count. It mirrors validateMemoryResizeAction in
// k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_manager.go.
func (w *worker) limitsBelowUsage(changed []*container) string {
	var errs []error
	for _, c := range changed {
		was, limit, used := c.run.resources.Limits.Memory(), c.spec.Resources.Limits.Memory(), c.usage().Memory
		decreases := !limit.IsZero() && (was.IsZero() || limit.Cmp(*was) < 0)
		if decreases && used >= limit.Value() && !resizeNeedsRestart(c) {
			errs = append(errs, fmt.Errorf("attempting to set container %q memory limit (%d) below current usage (%d)",
				c.spec.Name, limit.Value(), used))
		}
	}
	if len(errs) == 0 {
		return ""
	}
	return "cannot decrease memory limits: " + utilerrors.NewAggregate(errs).Error()
}

// resizeConditions returns the conditions of a resize that has not been carried out.
func (w *worker) resizeConditions() []corev1.PodCondition {
	var conditions []corev1.PodCondition
	add := func(kind corev1.PodConditionType, reason, message string) {
		if message != "" {
			conditions = append(conditions,
				corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message})
		}
	}
	add(corev1.PodResizePending, corev1.PodReasonDeferred, w.resizePending)
	add(corev1.PodResizeInProgress, corev1.PodReasonError, w.resizeError)
	return conditions
}

// resourceShortage says which resource the node lacks for the pod's present spec, or returns "" if it lacks none.
func (w *worker) resourceShortage(ctx context.Context) string {
	others := slices.DeleteFunc(w.kubelet.takingRoom(), func(p *corev1.Pod) bool { return p.UID == w.pod.UID })
	for _, failure := range predicateFailures(ctx, w.kubelet.withoutClaimedResources(w.pod), w.kubelet.node(), others) {
		if short, ok := failure.(*lifecycle.InsufficientResourceError); ok {
			return short.Error()
		}
	}
	return ""
}

// resizeNeedsRestart reports whether a resource has changed whose resize policy is RestartContainer.
// It mirrors computePodResizeAction in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_manager.go.
func resizeNeedsRestart(c *container) bool {
	was, now := c.run.resources, c.spec.Resources
	return slices.ContainsFunc(c.spec.ResizePolicy, func(p corev1.ContainerResizePolicy) bool {
		name := p.ResourceName
		return p.RestartPolicy == corev1.RestartContainer &&
			(!was.Requests[name].Equal(now.Requests[name]) || !was.Limits[name].Equal(now.Limits[name]))
	})
}
