package diagnose

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

const (
	// A storm is this many rejections, and enough per node that the scheduler
	// has had its chance to find one that takes the pod.
	stormSize, stormPerNode = 40, 5
	// A controller that backs off makes a slow storm: a few, over a long time.
	slowStormSize, slowStormSpan = 3, 10 * time.Minute

	// DefaultDeadline is a Deployment's default progress deadline.
	DefaultDeadline = 10 * time.Minute
	// longestStart stands in for that under other kinds.
	longestStart = 30 * time.Minute

	loopRestarts = 3
	// jobFailures is one more than a Job retries by default.
	jobFailures = 7
	// floodSize is how many unschedulable pods are stuck without further waiting.
	floodSize = 500
)

// outOfTime reports whether w has waited for a pod to start for so long that it
// is stuck even if the pod is coming: past a Deployment's own deadline, if that
// is generous. A task, and a pod that is stopping, take as long as they take.
func outOfTime(w *observe.Workload, waited time.Duration) bool {
	if w.Task || w.Ready >= w.Desired && w.Updated >= w.Desired && len(w.Pods) == w.Ready ||
		slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
		return false
	}
	limit := longestStart
	if d, ok := w.Source.(*appsv1.Deployment); ok {
		limit = max(DefaultDeadline, min(time.Duration(ptr.Deref(d.Spec.ProgressDeadlineSeconds, 0))*time.Second, 2*longestStart))
	}
	return waited >= limit+time.Duration(w.MinReadySeconds)*time.Second
}

// gaveUp reports whether a Deployment has said, since a time and of its present spec, that its deadline has passed.
func gaveUp(w *observe.Workload, since time.Time) bool {
	d, ok := w.Source.(*appsv1.Deployment)
	if !ok || d.Status.ObservedGeneration < d.Generation {
		return false
	}
	c := deploymentutil.GetDeploymentCondition(d.Status, appsv1.DeploymentProgressing)
	return c != nil && c.Reason == deploymentutil.TimedOutReason && c.LastUpdateTime.After(since)
}

// isHopeless spares what is retried with a longer back-off than Linger.
func isHopeless(why cause) bool {
	return !why.transient && why.reason != "FailedCreate" && why.reason != "FailedAttachVolume"
}

func isStorm(rejected []observe.PodEvent, s *observe.State, stuck bool) bool {
	n := len(rejected)
	if n < slowStormSize {
		return false
	}
	// After an eviction a node takes no pods for five minutes, and then the same again.
	last := rejected[n-1]
	goesOn := s.At.Sub(last.At) < Linger || last.Pod.Status.Reason == "Evicted"
	return n >= max(stormSize, stormPerNode*len(s.Nodes)) || goesOn && (stuck || last.At.Sub(rejected[0].At) >= slowStormSpan)
}

func (p *Progress) loops(w *observe.Workload, h *observe.History) bool {
	if w.Task {
		return !w.RolledOut && w.Available == 0 && h.Failures(w.Object) >= jobFailures
	}
	old := p.before.Workload(w.Object)
	return mostRestarts(w, h) >= loopRestarts || old != nil && crashing(p.before.At, old) && crashing(p.now, w) && !changed(old, w)
}

// mostRestarts returns how often the worst container of w's present pods was restarted during h.
func mostRestarts(w *observe.Workload, h *observe.History) int {
	counts, most := map[types.UID]map[string]int{}, 0
	for _, e := range h.Restarts[w.Object] {
		if counts[e.Pod.UID] == nil {
			counts[e.Pod.UID] = map[string]int{}
		}
		counts[e.Pod.UID][e.Container]++
	}
	for _, pod := range w.Pods {
		for _, count := range counts[pod.UID] {
			most = max(most, count)
		}
	}
	return most
}

// crashing reports whether a container of w has been restarted often, and lately.
func crashing(now time.Time, w *observe.Workload) bool {
	return slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool {
		return !podutil.IsPodTerminal(pod) && slices.ContainsFunc(kube.ContainerStatuses(pod), func(c corev1.ContainerStatus) bool {
			end := kube.LastEnd(c)
			return c.RestartCount >= loopRestarts && end != nil && now.Sub(end.FinishedAt.Time) < kube.CrashBackOffReset
		})
	})
}
