package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:   "workloadunhealthy",
		Serves: []evidence.Purpose{evidence.Health, evidence.Why},
		Codes: []report.Code{
			report.PodStorm, report.RolloutStuck, report.CrashLoop, report.JobFailed,
			report.Outage, report.CapacityLoss,
		},
		Findings: unhealthyWorkloads,
	})
}

// unhealthyWorkloads finds the workloads that have a known fault, from one state and with no history.
func unhealthyWorkloads(e *evidence.Case) []Finding {
	var findings []Finding
	// Of a CronJob's Jobs, whose names sort by time, the latest to have ended speaks for those before it.
	spokenFor := map[kube.Ref]bool{}
	for _, w := range slices.Backward(e.After.Workloads) {
		owner := graph.TopOwner(w)
		if spokenFor[owner] {
			continue
		}
		f, found := faultOfWorkload(e.After, w)
		spokenFor[owner] = found || w.RolledOut
		if !found {
			continue
		}
		if e.Purpose == evidence.Why && f.Code == report.RolloutStuck {
			f.Code = codeOfUnready(w)
		}
		f.RedundantWith = []Key{{Code: report.DeletionStuck, Object: owner}}
		findings = append(findings, f)
	}
	return findings
}

func faultOfWorkload(s *observe.State, w *observe.Workload) (Finding, bool) {
	crashing := progress.IsCrashing(w, s.At)
	if w.RolledOut && w.Failure == "" && !crashing {
		return Finding{}, false
	}
	c := cause.OfWorkload(s, w)
	f := unreadyWorkload(s, w, c)
	rejected := kube.Filter(w.Pods, observe.RejectedByKubelet)
	switch {
	case w.Failure != "":
		f.Code, f.Summary = report.JobFailed, "It failed: "+w.Failure+"."
	case c.Transient:
		return Finding{}, false
	case w.Task:
		f.Code, f.Summary = report.JobFailed, "It does not complete."
	case crashing || c.Exits:
		f.Code, f.Summary = report.CrashLoop, "Its containers keep being restarted."
	case len(rejected) >= progress.SlowStormSize && slices.Contains(rejected, c.Pod):
		f.Code, f.Summary = report.PodStorm, "Its pods are rejected and replaced without end."
	}
	return f, true
}

func unreadyWorkload(s *observe.State, w *observe.Workload, c cause.Cause) Finding {
	summary := fmt.Sprintf("It has %d of %s ready.", w.Ready, textfmt.Count(w.Desired, "pod"))
	if w.Ready >= w.Desired {
		summary = "Its rollout does not finish, though the old pods still serve."
	}
	return Finding{
		Code:     report.RolloutStuck,
		Object:   graph.TopOwner(w),
		Summary:  summary,
		Evidence: deadlineEvidence(w),
		Cause:    c,
	}.traced(s, w.Object)
}

// codeOfUnready tells a Deployment that has lost pods that were serving from one that never got them.
func codeOfUnready(w *observe.Workload) report.Code {
	condition := w.ProgressingCondition()
	wasRolledOut := condition != nil && condition.Reason == deploymentutil.NewRSAvailableReason
	startedAndUnready := func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodPending && !kube.IsServing(pod)
	}
	switch {
	case wasRolledOut && w.Ready == 0:
		return report.Outage
	case wasRolledOut && slices.ContainsFunc(w.Pods, startedAndUnready):
		return report.CapacityLoss
	}
	return report.RolloutStuck
}
