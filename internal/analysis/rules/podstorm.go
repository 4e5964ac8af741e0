package rules

import (
	"fmt"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:     "podstorm",
		Serves:   anyChange,
		Codes:    []report.Code{report.PodStorm},
		Findings: podStorms,
	})
}

// podStorms finds the workloads whose pods kubelets reject. That is a warning if the workload settled even so.
func podStorms(e *evidence.Case) []Finding {
	var findings []Finding
	for _, r := range rolloutsThatEnded(e, progress.Storming) {
		if r.askedForMore() || r.old.RolledOut && !progress.IsCrashing(r.old, e.Before.At) {
			findings = append(findings, endlessStorm(e, r))
		}
	}
	for _, r := range rolloutsThatEnded(e, progress.Settled) {
		if rejected := e.History.Rejected[r.Object]; len(rejected) > 0 && r.Failure == "" {
			findings = append(findings, passingStorm(e, r.Workload, rejected))
		}
	}
	return findings
}

func endlessStorm(e *evidence.Case, r rollout) Finding {
	count, began := len(r.Storm), r.Storm[0].At
	span := max(time.Second, r.Storm[count-1].At.Sub(began))
	return Finding{
		Code:   report.PodStorm,
		At:     began,
		Object: r.Object,
		Summary: fmt.Sprintf("Its pods are rejected and replaced without end: %d in %s, or %.0f a minute.",
			count, report.Duration(span), float64(count)/span.Minutes()),
		Evidence: []string{"Rejected by " + textfmt.Some(nodesOf(r.Storm), 5)},
		Cause:    causeAtEnd(&e.Observation, r.Workload),
	}.preventable()
}

func passingStorm(e *evidence.Case, w *observe.Workload, rejected []observe.PodEvent) Finding {
	return Finding{
		Code:    report.PodStorm,
		Warning: true,
		At:      rejected[0].At,
		Object:  graph.TopOwner(w),
		Summary: fmt.Sprintf("%s rejected by %s before the rest found a node that took them.",
			textfmt.Count(len(rejected), "pod"), textfmt.Some(nodesOf(rejected), 3)),
		Cause: cause.OfPod(e.After, rejected[0].Pod).FromWorkload(w),
	}
}

func nodesOf(events []observe.PodEvent) []string {
	return sortedNames(events, func(event observe.PodEvent) string { return event.Pod.Spec.NodeName })
}
