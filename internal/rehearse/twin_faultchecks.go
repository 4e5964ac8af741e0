package rehearse

import (
	"context"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/report"
)

// runFaultChecks makes, after the timeline is closed, a fault's checks of what a rehearsal cannot see by itself.
func runFaultChecks(ctx context.Context, fault change.FaultChecks, known []report.Finding) evidence.FaultChecks {
	results := evidence.FaultChecks{Fault: fault.Fault, Shown: fault.Shown, FailedBefore: fault.FailedBefore}
	for _, check := range fault.Checks {
		if isWorthRunning(check, known) {
			results.Failed = append(results.Failed, check.Run(ctx)...)
		}
	}
	return results
}

// isWorthRunning is false for a check whose failure is known already, and for one that writes once any error is.
func isWorthRunning(check change.Check, known []report.Finding) bool {
	return !slices.ContainsFunc(known, func(f report.Finding) bool {
		return f.Severity == report.Error && (f.Code == check.Code || check.Writes)
	})
}
