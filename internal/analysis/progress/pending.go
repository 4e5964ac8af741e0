package progress

import (
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/util/parsers"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
)

// otherWork returns what is going on besides the workloads' own progress.
func (t *Tracker) otherWork(nextChanges map[types.UID]time.Time) []kube.Ref {
	var work []kube.Ref
	now := t.now
	for _, pod := range now.Pods {
		stopping := pod.DeletionTimestamp != nil && !nextChanges[pod.UID].IsZero()
		if stopping && now.Workload(now.WorkloadOf(pod)) == nil {
			work = append(work, kube.KindPod.Of(pod))
		}
	}
	for _, gap := range t.history.AgentGaps {
		if gap.Until.IsZero() && !gap.Broke(now.At) && now.Node(gap.Node) != nil {
			work = append(work, kube.KindNode.Named("", gap.Node))
		}
	}
	if !t.patience.Thorough {
		return work
	}
	for _, hpa := range now.HPAs {
		ref := kube.KindHorizontalPodAutoscaler.Of(hpa)
		flaps := t.history.Scaled[ref].Reversals() >= FlapReversals
		if waitsToScaleDown(hpa) && !flaps && now.At.Before(t.patience.LookAhead) {
			work = append(work, ref)
		}
	}
	for _, cronJob := range now.CronJobs {
		if t.awaitsFirstRun(cronJob) {
			work = append(work, kube.KindCronJob.Of(cronJob))
		}
	}
	return work
}

// IsAutoscalerBroken reports whether an autoscaler has a fault that, by now, has outlasted its warm-up.
func IsAutoscalerBroken(hpa *autoscalingv2.HorizontalPodAutoscaler, now time.Time) bool {
	fault := observe.HPAFault(hpa)
	return fault.Reason != "" && now.Sub(fault.LastTransitionTime.Time) >= AutoscalerWarmUp
}

func waitsToScaleDown(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	stabilizing := observe.HPACondition(hpa, autoscalingv2.AbleToScale).Reason == upstream.ReasonScaleDownStabilized
	active := observe.HPACondition(hpa, autoscalingv2.ScalingActive).Status == corev1.ConditionTrue
	return stabilizing && active && hpa.Status.CurrentReplicas > ptr.Deref(hpa.Spec.MinReplicas, 1)
}

// awaitsFirstRun reports whether a new or changed CronJob is yet to run, and will do so soon enough to be waited for.
func (t *Tracker) awaitsFirstRun(cronJob *batchv1.CronJob) bool {
	if !t.isNewOrChanged(cronJob) || t.firstRun(kube.KindCronJob.Of(cronJob)) != nil {
		return false
	}
	due := nextRun(cronJob, t.before.At)
	return due.After(t.now.At) && due.Before(t.patience.LookAhead)
}

func (t *Tracker) isNewOrChanged(cronJob *batchv1.CronJob) bool {
	old := observe.Find(t.before.CronJobs, cronJob.Namespace, cronJob.Name)
	return old == nil || old.Generation != cronJob.Generation
}

// firstRun returns the first Job that a CronJob has started since the start, or nil.
func (t *Tracker) firstRun(cronJob kube.Ref) *observe.Workload {
	for _, w := range t.now.Workloads { // the names of a CronJob's Jobs sort by time
		if w.Controller == cronJob && t.before.Workload(w.Object) == nil {
			return w
		}
	}
	return nil
}

// isBackground reports whether w is a routine run of a CronJob, or a Job that was running and is left alone.
// Waiting for those might never end. The first run after a change is not routine.
func (t *Tracker) isBackground(w *observe.Workload) bool {
	old := t.before.Workload(w.Object)
	wasRunning := old != nil && old.Task && old.Ready > 0
	if wasRunning && w.Ready >= old.Ready && !w.ChangedSince(old) {
		return true
	}
	if !w.Controller.Is(kube.KindCronJob) || w.Source.GetAnnotations()[upstream.ManualRunAnnotation] != "" {
		return false
	}
	cronJob := observe.Find(t.now.CronJobs, w.Controller.Namespace, w.Controller.Name)
	return cronJob == nil || !t.isNewOrChanged(cronJob) || t.firstRun(w.Controller) != w
}

// nextRun returns when a CronJob first runs after a time. It returns zero if the CronJob will not run.
func nextRun(cronJob *batchv1.CronJob, after time.Time) time.Time {
	spec := cronJob.Spec.Schedule
	if cronJob.Spec.TimeZone != nil {
		spec = "TZ=" + *cronJob.Spec.TimeZone + " " + spec
	}
	schedule, err := parsers.ParseCronScheduleWithPanicRecovery(spec)
	if err != nil || ptr.Deref(cronJob.Spec.Suspend, false) {
		return time.Time{}
	}
	return schedule.Next(after)
}
