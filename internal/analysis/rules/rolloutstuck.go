package rules

import (
	"fmt"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "rolloutstuck",
		Serves:   anyChange,
		Codes:    []report.Code{report.RolloutStuck},
		Findings: stuckRollouts,
	})
}

// stuckRollouts finds the workloads, other than Jobs, that stop short of what the change asked of them.
func stuckRollouts(e *evidence.Case) []Finding {
	var findings []Finding
	for _, r := range rolloutsThatEnded(e, progress.Stalled) {
		if r.Object.Is(kube.KindJob) || r.Background || !r.askedForMore() {
			continue
		}
		summary := fmt.Sprintf("It stops making progress, with %d of %d pods updated and %d ready.",
			min(r.Updated, r.Desired), r.Desired, r.Ready)
		if r.Object.Is(kube.KindPod) {
			summary = "It never becomes ready."
		}
		findings = append(findings, Finding{
			Code:     report.RolloutStuck,
			At:       r.LastProgress,
			Object:   r.Object,
			Summary:  summary,
			Evidence: deadlineEvidence(r.Workload),
			Cause:    causeAtEnd(&e.Observation, r.Workload),
		}.preventable())
	}
	return findings
}
