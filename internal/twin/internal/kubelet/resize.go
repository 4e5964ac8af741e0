package kubelet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
)

// resize gives running containers the resources of a changed spec if the node has room. Otherwise it defers the resize
// until a later sync. It mirrors handlePodResourcesResize in
// k8s.io/kubernetes/pkg/kubelet/allocation/allocation_manager.go.
func (w *worker) resize(ctx context.Context) {
	var changed []*container
	for _, c := range w.containers {
		if c.running() && !equality.Semantic.DeepEqual(c.run.resources, c.spec.Resources) {
			changed = append(changed, c)
		}
	}
	if len(changed) == 0 {
		w.resizePending = ""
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
	started := events.PodResizeStartedMsg(logger, w.pod, w.pod.Generation)
	recorder.Event(w.pod, corev1.EventTypeNormal, events.ResizeStarted, started)
	for _, c := range changed {
		if resizeNeedsRestart(c) {
			w.restart(c, "Container %s resize requires restart")
		}
		c.run.resources = c.spec.Resources
		w.enforceMemoryLimit(c.run)
	}
	completed := events.PodResizeCompletedMsg(logger, w.pod, w.pod.Generation)
	recorder.Event(w.pod, corev1.EventTypeNormal, events.ResizeCompleted, completed)
}

// resourceShortage says which resource the node lacks for the pod's present spec, or returns "" if it lacks none.
func (w *worker) resourceShortage(ctx context.Context) string {
	others := slices.DeleteFunc(w.kubelet.activePods(), func(p *corev1.Pod) bool { return p.UID == w.pod.UID })
	for _, failure := range predicateFailures(ctx, w.pod, w.kubelet.node(), others) {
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
