package rehearse

import (
	"context"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// isTaskStuck reports whether a Job or a bare pod that a period has set going is failing.
func isTaskStuck(seen evidence.Observation, outcome progress.Outcome) bool {
	for _, w := range seen.After.Workloads {
		standing := outcome.Workloads[w.Object]
		if w.Task && standing.Status.Failing() && standing.LastProgress.After(seen.Before.At) {
			return true
		}
	}
	return false
}

// judgeAtTimeout keeps the errors of the workloads that a change has written, at the moment when its wait times out.
// A rollback on failure follows, after which the cluster no longer shows why the wait failed.
func (t *observedTwin) judgeAtTimeout(
	ctx context.Context, base baseline, seen evidence.Observation, record change.Record,
) {
	items, err := t.observer.Inventory(ctx)
	if err != nil { // the rehearsal ends with the same error
		return
	}
	found := analysis.Judge(&evidence.Evidence{
		Purpose:     evidence.Rehearsal,
		Observation: seen,
		Change:      record,
		ItemsBefore: base.items,
		ItemsAfter:  items,
		Gaps:        t.Gaps(),
		Twin:        evidence.Twin{StandIns: t.StandIns(), Copied: t.Source().Copy != nil},
	})
	t.foundAtTimeout = append(t.foundAtTimeout, kube.Filter(found.Findings, func(f report.Finding) bool {
		isFailing := seen.Progress.Workloads[f.Object].Status.Failing()
		return f.Severity == report.Error && isFailing && record.Wrote(f.Object)
	})...)
}

// addFoundAtTimeout adds those errors to a report, unless it has one about the same workload.
func (t *observedTwin) addFoundAtTimeout(r *report.Report) {
	for _, f := range t.foundAtTimeout {
		isAboutSame := func(other report.Finding) bool {
			return other.Object == f.Object && other.Severity == f.Severity
		}
		if !slices.ContainsFunc(r.Findings, isAboutSame) {
			f.Evidence = append(f.Evidence, "That was so when Helm's wait timed out, before any rollback.")
			r.Findings = append(r.Findings, f)
			analysis.Sort(r.Findings)
		}
	}
}
