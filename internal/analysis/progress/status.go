package progress

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
)

// follow brings the track of w up to date. changeExpected is set if one of its pods is known to change later.
func (t *Tracker) follow(tracked *track, w *observe.Workload, changeExpected bool) {
	now, reached, loops := t.now.At, milestoneOf(w), t.loops(w)
	tracked.last = w
	if !tracked.milestones.Has(reached) || !loops && w.RolledOut {
		tracked.lastProgress = now
	}
	tracked.milestones.Insert(reached)
	waited := now.Sub(tracked.lastProgress)
	if waited == 0 || !loops && changeExpected && !waitedTooLong(w, waited) {
		tracked.lastExpected = now
	}
	tracked.status = t.statusOf(w, now.Sub(tracked.lastExpected), loops, changeExpected)

	rejected := t.history.Rejected[w.Object]
	if tracked.storm == nil && !w.Task && !w.RolledOut && t.isStorm(rejected, tracked.status == Stalled) {
		tracked.storm = rejected
	}
	if tracked.storm != nil {
		tracked.status = Storming
	}
}

// statusOf decides on a workload that has stood still for a time, storms aside.
func (t *Tracker) statusOf(w *observe.Workload, still time.Duration, loops, changeExpected bool) Status {
	statusLags := !w.Task && !w.Object.Is(kube.KindPod) && w.Ready < w.Available
	switch {
	case loops && still >= t.thresholds.CrashLoopWait:
		return CrashLooping
	case statusLags && still < t.thresholds.StatusLag:
		return Progressing
	case w.RolledOut && !changeExpected && !loops:
		return Settled
	case t.thresholds.TrustDeadline && passedDeadline(w, t.before.At):
		return Stalled
	case still >= t.patience.Stall, unschedulablePods(w) >= maxUnschedulable:
		return Stalled
	case still >= RetryWindow && hasHadEveryRetry(cause.OfWorkload(t.now, w)):
		return Stalled
	}
	return Progressing
}

// statusAtEnd decides on a workload that is still progressing when there is no time left to be surer.
func (t *Tracker) statusAtEnd(tracked *track) Status {
	w, limits := tracked.last, t.thresholds
	if limits.RestartsAtEnd > 0 && !w.Task && maxRestarts(w, t.history) >= limits.RestartsAtEnd {
		return CrashLooping
	}
	still := t.now.At.Sub(tracked.lastExpected)
	if limits.StillAtEnd > 0 && still >= limits.StillAtEnd && !cause.OfWorkload(t.now, w).Transient {
		return Stalled
	}
	return Progressing
}

// milestone is how far a workload has come.
type milestone struct {
	generation                         int64
	desired, ready, updated, available int
	scheduled, startedContainers       int
}

func milestoneOf(w *observe.Workload) milestone {
	m := milestone{generation: w.Source.GetGeneration(), desired: w.Desired, ready: w.Ready, available: w.Available}
	m.updated = max(0, w.Updated-unschedulablePods(w)) // making more pods that have nowhere to go is no progress
	for _, pod := range w.Pods {
		if pod.Spec.NodeName == "" || podutil.IsPodTerminal(pod) {
			continue
		}
		m.scheduled++
		for _, status := range kube.ContainerStatuses(pod) {
			if status.ContainerID != "" {
				m.startedContainers++
			}
		}
	}
	return m
}

func unschedulablePods(w *observe.Workload) int {
	count := 0
	for _, pod := range w.Pods {
		_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
		if scheduled != nil && scheduled.Status == corev1.ConditionFalse {
			count++
		}
	}
	return count
}

// waitedTooLong reports whether w has waited for a pod to start for so long that it is stuck even if the pod is
// coming. The limit is a Deployment's own deadline, if that is generous.
// A task, and a pod that is stopping, take as long as they take.
func waitedTooLong(w *observe.Workload, waited time.Duration) bool {
	allReady := w.Ready >= w.Desired && w.Updated >= w.Desired && len(w.Pods)+w.PodsLeftOut == w.Ready
	stopping := slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if w.Task || allReady || stopping {
		return false
	}
	limit := longestStart
	if deployment, ok := w.Source.(*appsv1.Deployment); ok {
		deadline := time.Duration(ptr.Deref(deployment.Spec.ProgressDeadlineSeconds, 0)) * time.Second
		limit = max(observe.DefaultDeadline, min(deadline, 2*longestStart))
	}
	return waited >= limit+time.Duration(w.MinReadySeconds)*time.Second
}

// passedDeadline reports whether a Deployment has said, after since and of its present spec, that it has timed out.
func passedDeadline(w *observe.Workload, since time.Time) bool {
	deployment, ok := w.Source.(*appsv1.Deployment)
	if !ok || deployment.Status.ObservedGeneration < deployment.Generation {
		return false
	}
	c := w.ProgressingCondition()
	return c != nil && c.Reason == deploymentutil.TimedOutReason && c.LastUpdateTime.After(since)
}

// hasHadEveryRetry reports whether a fault is known, and is not retried with a longer back-off than RetryWindow.
func hasHadEveryRetry(c cause.Cause) bool {
	return !c.Transient && c.Reason != upstream.ReasonFailedCreate && c.Reason != upstream.ReasonFailedAttachVolume
}

func (t *Tracker) isStorm(rejected []observe.PodEvent, stalled bool) bool {
	count := len(rejected)
	if count < SlowStormSize {
		return false
	}
	if early := t.thresholds.EarlyStormSize; early > 0 && count >= early {
		return true
	}
	if count >= max(stormSize, stormSizePerNode*len(t.now.Nodes)) {
		return true
	}
	// After an eviction a node takes no pods for five minutes, and then the same happens again.
	first, last := rejected[0], rejected[count-1]
	goesOn := t.now.At.Sub(last.At) < RetryWindow || last.Pod.Status.Reason == upstream.ReasonEvicted
	return goesOn && (stalled || last.At.Sub(first.At) >= slowStormSpan)
}

// loops reports whether the containers of w, or the pods of a task, fail again and again.
func (t *Tracker) loops(w *observe.Workload) bool {
	if w.Task {
		return !w.RolledOut && w.Available == 0 && t.history.Failures(w.Object) >= jobFailures
	}
	if maxRestarts(w, t.history) >= CrashLoopRestarts {
		return true
	}
	old := t.before.Workload(w.Object)
	return old != nil && IsCrashing(old, t.before.At) && IsCrashing(w, t.now.At) && !w.ChangedSince(old)
}

// maxRestarts returns how often the worst container of w's present pods was restarted during the history.
func maxRestarts(w *observe.Workload, history *observe.History) int {
	restarts := history.Restarts[w.Object]
	if len(restarts) == 0 {
		return 0
	}
	counts := map[types.UID]map[string]int{}
	for _, restart := range restarts {
		if counts[restart.Pod.UID] == nil {
			counts[restart.Pod.UID] = map[string]int{}
		}
		counts[restart.Pod.UID][restart.Container]++
	}
	most := 0
	for _, pod := range w.Pods {
		for _, count := range counts[pod.UID] {
			most = max(most, count)
		}
	}
	return most
}

// IsCrashing reports whether a container of w has been restarted often, and lately. now is the time of w's state.
func IsCrashing(w *observe.Workload, now time.Time) bool {
	crashing := func(status corev1.ContainerStatus) bool {
		end := kube.LastTermination(status)
		recent := end != nil && now.Sub(end.FinishedAt.Time) < kube.CrashBackOffReset
		return recent && status.RestartCount >= CrashLoopRestarts
	}
	return slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool {
		return !podutil.IsPodTerminal(pod) && slices.ContainsFunc(kube.ContainerStatuses(pod), crashing)
	})
}
