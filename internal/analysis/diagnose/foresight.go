package diagnose

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// foresee returns the soonest time at which a pod of w is known to change, or zero.
func (p *Progress) foresee(s *observe.State, w *observe.Workload, next map[types.UID]time.Time) time.Time {
	var times []time.Time
	awaited := w.Task && p.patience.Thorough && p.before.Workload(w.Object) == nil
	for _, pod := range w.Pods {
		// One that has been restarted is watched until it is known to loop.
		toTheEnd := awaited || !kube.IsServing(pod) || p.patience.Thorough && observe.Restarts(pod) > 0
		if t := next[pod.UID]; !t.IsZero() && (toTheEnd || !t.After(p.patience.LookAhead)) {
			times = append(times, t)
		}
		if pod.DeletionTimestamp != nil || podutil.IsPodTerminal(pod) {
			continue
		}
		if ready := podutil.GetPodReadyCondition(pod.Status); kube.IsServing(pod) {
			if t := ready.LastTransitionTime.Add(time.Duration(w.MinReadySeconds) * time.Second); t.After(s.At) {
				times = append(times, t)
			}
		}
		if wait, doomed := timeLeft(s, pod); doomed {
			times = append(times, s.At.Add(wait))
		}
	}
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// timeLeft says whether a controller is going to remove pod from its node, and
// at most how long that will take: the node is gone, or has a NoExecute taint
// that the pod bears only for a while.
func timeLeft(s *observe.State, pod *corev1.Pod) (time.Duration, bool) {
	if pod.Spec.NodeName == "" {
		return 0, false
	}
	node := s.Node(pod.Spec.NodeName)
	if node == nil {
		return time.Minute, true
	}
	for _, taint := range node.Spec.Taints {
		i := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, false) })
		if taint.Effect == corev1.TaintEffectNoExecute && i >= 0 && pod.Spec.Tolerations[i].TolerationSeconds != nil {
			return time.Duration(min(*pod.Spec.Tolerations[i].TolerationSeconds, 1<<31)) * time.Second, true
		}
	}
	return 0, false
}
