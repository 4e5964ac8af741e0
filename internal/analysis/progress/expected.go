package progress

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
)

// nextChangeOf returns the soonest time at which a pod of w is known to change, or zero.
func (t *Tracker) nextChangeOf(w *observe.Workload, nextChanges map[types.UID]time.Time) time.Time {
	var times []time.Time
	newTask := w.Task && t.patience.Thorough && t.before.Workload(w.Object) == nil
	for _, pod := range w.Pods {
		// A pod that has been restarted is watched until it is known to loop.
		watchToTheEnd := newTask || !kube.IsServing(pod) || t.patience.Thorough && observe.Restarts(pod) > 0
		next := nextChanges[pod.UID]
		if !next.IsZero() && (watchToTheEnd || !next.After(t.patience.LookAhead)) {
			times = append(times, next)
		}
		if pod.DeletionTimestamp != nil || podutil.IsPodTerminal(pod) {
			continue
		}
		if kube.IsServing(pod) {
			readySince := podutil.GetPodReadyCondition(pod.Status).LastTransitionTime
			available := readySince.Add(time.Duration(w.MinReadySeconds) * time.Second)
			if available.After(t.now.At) {
				times = append(times, available)
			}
		}
		if wait, willGo := timeUntilRemoval(t.now, pod); willGo {
			times = append(times, t.now.At.Add(wait))
		}
	}
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// timeUntilRemoval says whether a controller is going to remove pod from its node, and at most how long that will
// take: the node is gone, or has a NoExecute taint that the pod tolerates only for a while.
func timeUntilRemoval(s *observe.State, pod *corev1.Pod) (time.Duration, bool) {
	if pod.Spec.NodeName == "" {
		return 0, false
	}
	node := s.Node(pod.Spec.NodeName)
	if node == nil {
		return time.Minute, true
	}
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		i := slices.IndexFunc(pod.Spec.Tolerations, func(toleration corev1.Toleration) bool {
			return toleration.ToleratesTaint(klog.Logger{}, &taint, false)
		})
		if i >= 0 && pod.Spec.Tolerations[i].TolerationSeconds != nil {
			seconds := min(*pod.Spec.Tolerations[i].TolerationSeconds, 1<<31) // more would overflow
			return time.Duration(seconds) * time.Second, true
		}
	}
	return 0, false
}

// LikelyChanges is for Tracker.Update in a real cluster, where no kubelet says when a pod will change.
// It returns the pods that may change at any moment: those of running tasks, and those that a node is coming for.
func LikelyChanges(s *observe.State, history *observe.History) map[types.UID]time.Time {
	next, soon := map[types.UID]time.Time{}, s.At.Add(time.Second)
	for _, event := range history.Events {
		if event.Reason != upstream.ReasonTriggeredScaleUp && event.Reason != upstream.ReasonNominated {
			continue
		}
		pod := observe.Find(s.Pods, event.InvolvedObject.Namespace, event.InvolvedObject.Name)
		if pod != nil && pod.Spec.NodeName == "" {
			next[pod.UID] = soon
		}
	}
	for _, w := range s.Workloads {
		for _, pod := range w.Pods {
			if w.Task && kube.IsServing(pod) {
				next[pod.UID] = soon
			}
		}
	}
	return next
}
