package rehearse

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/kubedry/kubedry/internal/diagnose"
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
	ended := make(chan report.Report)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(twin.Fitting(outcome.Report.Source.Pods))
	go func() {
		for range runs - 1 {
			group.Go(func() error {
				again, err := Run(ctx, o, p, policy)
				ended <- again.Report
				return err
			})
		}
	}()
	reports := []report.Report{outcome.Report}
	for len(reports) < runs {
		onProgress(len(reports), runs)
		reports = append(reports, <-ended)
	}
	if err := group.Wait(); err != nil {
		return Outcome{}, err
	}
	outcome.Report = report.OfRuns(reports)
	diagnose.Sort(outcome.Report.Findings)
	return outcome, nil
}
