package rules

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:     "jobfailed",
		Serves:   anyChange,
		Codes:    []report.Code{report.JobFailed},
		Findings: failedJobs,
	})
}

// failedJobs finds the Jobs that never complete, and those that end as Failed.
func failedJobs(e *evidence.Case) []Finding {
	var findings []Finding
	for _, r := range rolloutsThatEnded(e, progress.Stalled, progress.CrashLooping) {
		onlySlow := r.Status == progress.Stalled && r.Background
		if r.Object.Is(kube.KindJob) && !onlySlow && r.askedForMore() {
			findings = append(findings, neverCompletes(e, r))
		}
	}
	for _, finished := range e.History.Finished {
		if job := finished.Job; job.Failure != "" {
			findings = append(findings, Finding{
				Code:    report.JobFailed,
				At:      finished.At,
				Object:  graph.TopOwner(job),
				Summary: "The Job fails: " + job.Failure + ".",
				Cause:   causeOfFailedJob(e, job),
			}.preventable())
		}
	}
	return findings
}

func neverCompletes(e *evidence.Case, r rollout) Finding {
	f := Finding{Code: report.JobFailed, At: r.LastProgress, Object: graph.TopOwner(r.Workload)}
	failures := e.History.Failures(r.Object)
	if failures == 0 && slices.ContainsFunc(r.Pods, kube.IsServing) {
		f.Summary = "It never completes, because its pods run on."
		f.Cause = cause.Cause{
			Chain:   cause.Chain(r.Object),
			Message: "its pods are running, and nothing will end them",
			Remedy:  cause.Advise("Make its command end, or set activeDeadlineSeconds."),
		}
		return f
	}
	f.Summary = "It never completes, because its pods cannot start."
	if failures > 0 {
		f.Summary = fmt.Sprintf("Its pods keep failing: %s and no success.", textfmt.Count(failures, "failure"))
	}
	f.Cause = causeAtEnd(&e.Observation, r.Workload)
	return f.preventable()
}

func causeOfFailedJob(e *evidence.Case, job *observe.Workload) cause.Cause {
	history, failed := e.History, job.FailedCondition()
	failures := slices.Concat(history.Restarts[job.Object], history.Failed[job.Object], history.Rejected[job.Object])
	if len(failures) > 0 {
		return cause.OfPastFailure(e.After, failures[len(failures)-1]).FromWorkload(job)
	}
	removed := history.Ended[job.Object]
	if len(removed) > 0 && failed.Reason == batchv1.JobReasonBackoffLimitExceeded {
		c := cause.OfRemovedPod(job, removed[0].Pod)
		c.Remedy = cause.Advise(
			"Let the Job finish first, or have its podFailurePolicy ignore the DisruptionTarget condition.")
		return c
	}
	c := cause.Cause{
		Chain:   cause.Chain(graph.TopOwner(job), job.Object),
		Reason:  failed.Reason,
		Message: failed.Message,
		Remedy: cause.Advise(
			"Raise the Job's activeDeadlineSeconds or backoffLimit, or fix what keeps its pods from finishing."),
	}
	if len(removed) == 0 {
		return c
	}
	cannotStart := cause.WithReason(upstream.ReasonFailed, upstream.ReasonFailedMount, upstream.ReasonFailedScheduling)
	if event := e.After.Warning(removed[0].Pod.UID, cannotStart); event != nil {
		c.Evidence = []string{cause.Quote(event)}
		c.Missing = upstream.MissingObject(job.Object.Namespace, event.Message)
	}
	return c
}
