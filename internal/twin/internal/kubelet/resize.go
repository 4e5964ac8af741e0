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

// resize gives running containers the resources of a changed spec if the node
// has room, and otherwise leaves the request deferred until a later sync.
func (w *worker) resize(ctx context.Context) {
	changed := slices.DeleteFunc(slices.Clone(w.containers), func(c *container) bool {
		return !c.running() || equality.Semantic.DeepEqual(c.run.resources, c.spec.Resources)
	})
	wasPending := w.resizePending != ""
	if w.resizePending = ""; len(changed) == 0 {
		return
	}
	k := w.kubelet
	others := slices.DeleteFunc(k.activePods(), func(p *corev1.Pod) bool { return p.UID == w.pod.UID })
	for _, failure := range predicateFailures(ctx, w.pod, k.node(), others) {
		if short, ok := failure.(*lifecycle.InsufficientResourceError); ok {
			if w.resizePending = short.Error(); !wasPending {
				k.recorder.Event(w.pod, corev1.EventTypeWarning, events.ResizeDeferred, "Pod resize Deferred: "+short.Error())
			}
			return
		}
	}
	logger := klog.FromContext(ctx)
	k.recorder.Event(w.pod, corev1.EventTypeNormal, events.ResizeStarted, events.PodResizeStartedMsg(logger, w.pod, w.pod.Generation))
	for _, c := range changed {
		if resizeNeedsRestart(c) {
			w.restart(c, "Container %s resize requires restart")
		}
		c.run.resources = c.spec.Resources
		w.enforceMemoryLimit(c.run)
	}
	k.recorder.Event(w.pod, corev1.EventTypeNormal, events.ResizeCompleted, events.PodResizeCompletedMsg(logger, w.pod, w.pod.Generation))
}

func resizeNeedsRestart(c *container) bool {
	was, now := c.run.resources, c.spec.Resources
	return slices.ContainsFunc(c.spec.ResizePolicy, func(p corev1.ContainerResizePolicy) bool {
		name := p.ResourceName
		return p.RestartPolicy == corev1.RestartContainer &&
			(!was.Requests[name].Equal(now.Requests[name]) || !was.Limits[name].Equal(now.Limits[name]))
	})
}
