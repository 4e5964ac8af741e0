package rules

import (
	"fmt"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:     "crashloop",
		Serves:   anyChange,
		Codes:    []report.Code{report.CrashLoop},
		Findings: crashLoops,
	})
}

// crashLoops finds the workloads whose containers keep being restarted, unless they only go on as before.
func crashLoops(e *evidence.Case) []Finding {
	var findings []Finding
	for _, r := range rolloutsThatEnded(e, progress.CrashLooping) {
		restarts := e.History.Restarts[r.Object]
		asBefore := !r.askedForMore() && progress.IsCrashing(r.old, e.Before.At)
		if r.Task || len(restarts) == 0 || asBefore {
			continue
		}
		findings = append(findings, Finding{
			Code:   report.CrashLoop,
			At:     restarts[0].At,
			Object: r.Object,
			Summary: fmt.Sprintf("Its containers keep being restarted: %s in %s.",
				textfmt.Count(len(restarts), "restart"), report.Duration(e.Elapsed(e.After.At))),
			Evidence: deadlineEvidence(r.Workload),
			Cause:    causeAtEnd(&e.Observation, r.Workload),
		}.preventable())
	}
	return findings
}
