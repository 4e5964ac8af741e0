package diagnose

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/util/parsers"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// otherWork returns what is going on besides the workloads' own progress.
func (p *Progress) otherWork(s *observe.State, h *observe.History, next map[types.UID]time.Time) []kube.Ref {
	var work []kube.Ref
	for _, pod := range s.Pods {
		if owner := s.WorkloadOf(pod); pod.DeletionTimestamp != nil && s.Workload(owner) == nil && !next[pod.UID].IsZero() {
			work = append(work, kube.KindPod.Of(pod))
		}
	}
	for _, gap := range h.AgentGaps {
		if gap.Until.IsZero() && !gap.Broke(s.At) && s.Node(gap.Node) != nil {
			work = append(work, kube.KindNode.Named("", gap.Node))
		}
	}
	if !p.patience.Thorough {
		return work
	}
	for _, hpa := range s.HPAs {
		if waitsToScaleDown(hpa) && h.Scaled[hpaRef(hpa)].Reversals() < flaps && s.At.Before(p.patience.LookAhead) {
			work = append(work, hpaRef(hpa))
		}
	}
	for _, job := range s.CronJobs {
		if p.isNew(job) && p.firstRun(s, kube.KindCronJob.Of(job)) == nil && nextRun(job, p.before.At).After(s.At) &&
			nextRun(job, p.before.At).Before(p.patience.LookAhead) {
			work = append(work, kube.KindCronJob.Of(job))
		}
	}
	return work
}

func waitsToScaleDown(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	c := hpaCondition(hpa, autoscalingv2.AbleToScale)
	return c.Reason == "ScaleDownStabilized" && hpa.Status.CurrentReplicas > ptr.Deref(hpa.Spec.MinReplicas, 1) &&
		hpaCondition(hpa, autoscalingv2.ScalingActive).Status == corev1.ConditionTrue
}

// isNew reports whether a CronJob was made or changed since the start.
func (p *Progress) isNew(job *batchv1.CronJob) bool {
	old := observe.Find(p.before.CronJobs, job.Namespace, job.Name)
	return old == nil || old.Generation != job.Generation
}

// firstRun returns the first Job that a CronJob started since the start, or nil.
func (p *Progress) firstRun(s *observe.State, cronJob kube.Ref) *observe.Workload {
	// The names of a CronJob's Jobs sort by time.
	if i := slices.IndexFunc(s.Workloads, func(w *observe.Workload) bool {
		return w.Controller == cronJob && p.before.Workload(w.Object) == nil
	}); i >= 0 {
		return s.Workloads[i]
	}
	return nil
}

// isBackground reports whether w is a routine run of a CronJob, or a Job that was running
// and is left alone. Waiting for those might never end. The first run after a change is not routine.
func (p *Progress) isBackground(s *observe.State, w *observe.Workload) bool {
	if old := p.before.Workload(w.Object); old != nil && old.Task && old.Ready > 0 && w.Ready >= old.Ready && !changed(old, w) {
		return true
	}
	if !w.Controller.Is(kube.KindCronJob) || w.Source.GetAnnotations()[ManualRun] != "" {
		return false
	}
	job := observe.Find(s.CronJobs, w.Controller.Namespace, w.Controller.Name)
	return job == nil || !p.isNew(job) || p.firstRun(s, w.Controller) != w
}

// ManualRun is the annotation of a Job that was made from a CronJob by hand.
const ManualRun = "cronjob.kubernetes.io/instantiate"

// nextRun returns zero if job will not run.
func nextRun(job *batchv1.CronJob, after time.Time) time.Time {
	spec := job.Spec.Schedule
	if job.Spec.TimeZone != nil {
		spec = "TZ=" + *job.Spec.TimeZone + " " + spec
	}
	schedule, err := parsers.ParseCronScheduleWithPanicRecovery(spec)
	if err != nil || ptr.Deref(job.Spec.Suspend, false) {
		return time.Time{}
	}
	return schedule.Next(after)
}
