package rehearse

import (
	"context"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// Repeat is Run, so many times, for where the scheduler's free choice decides the outcome. onProgress is told how many have ended.
func Repeat(ctx context.Context, o twin.Options, p Plan, policy report.Policy, runs int, onProgress func(done, total int)) (Outcome, error) {
	// The first shows how big a twin is.
	outcome, err := Run(ctx, o, p, policy)
	if err != nil || runs == 1 {
		return outcome, err
	}
	o.OnProgress = nil
	reports := make([]report.Report, runs)
	reports[0] = outcome.Report
	if err := twin.ForEach(ctx, runs-1, twin.MaxParallel(outcome.Report.Source.Pods), func(done int) { onProgress(1+done, runs) }, func(ctx context.Context, i int) error {
		again, err := Run(ctx, o, p, policy)
		reports[1+i] = again.Report
		return err
	}); err != nil {
		return Outcome{}, err
	}
	outcome.Report = report.OfRuns(reports)
	diagnose.Sort(outcome.Report.Findings)
	return outcome, nil
}
