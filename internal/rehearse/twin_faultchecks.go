package rehearse

import (
	"context"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/report"
)

// runFaultChecks makes, after the timeline is closed, a fault's checks of what a rehearsal cannot see by itself.
func runFaultChecks(ctx context.Context, fault change.FaultChecks, c *diagnose.Case, known []report.Finding) (result diagnose.Result) {
	for _, f := range fault.FailedBefore {
		result.BlindSpots = append(result.BlindSpots, report.BlindSpot{
			Object: f.Object, Decisive: true, Summary: "The fault's check " + f.Test + " fails without it too, so what it would show is not known.", Cause: f.Message,
		})
	}
	at := c.After.At
	if !fault.Shown.IsZero() {
		at = fault.Shown
	}
	for _, check := range fault.Checks {
		if !isWorthRunning(check, known) {
			continue
		}
		for _, f := range check.Run(ctx) {
			cause := f.Object.String() + ": " + f.Message
			if f.Code == report.Rejected {
				result.BlindSpots = append(result.BlindSpots, report.BlindSpot{
					Object: f.Object, Decisive: true, Summary: "A permission is lost, and the programs that may need it do not run in the twin.", Cause: cause,
				})
				continue
			}
			result.Findings = append(result.Findings, report.Finding{
				Code: f.Code, Severity: report.Error, At: report.Duration(at.Sub(c.Before.At)), Object: f.Object, Summary: f.Meaning, Cause: cause,
				Evidence: []string{"Found by the fault's own check, which passed before it"},
				Fix:      "It does not recover by itself. Practise finding it with: kubedry drill start " + fault.Fault,
			})
		}
	}
	return result
}

// isWorthRunning is false for a check whose failure is known already, and for one that writes once any error is.
func isWorthRunning(check change.Check, known []report.Finding) bool {
	return !slices.ContainsFunc(known, func(f report.Finding) bool {
		return f.Severity == report.Error && (f.Code == check.Code || check.Writes)
	})
}
