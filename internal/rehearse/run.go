package rehearse

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubedry/kubedry/internal/analysis"
	"github.com/kubedry/kubedry/internal/analysis/proposal"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/twin"
)

// Run rehearses a request in a new twin, and decides the verdict by policy.
// What might have happened without the change too is put to a second, unchanged twin.
func Run(ctx context.Context, options twin.Options, request Request, policy report.Policy) (Outcome, error) {
	request.Change.configure(&options.Config)
	t := newTwins(options, request)
	defer t.closeControl()
	outcome, err := t.play(ctx)
	for err == nil && len(outcome.NeedsOperators) > 0 { // each round adds a workload, so they come to an end
		if options.Program != nil {
			flags := strings.Join(textfmt.Each(outcome.NeedsOperators, operators.Flag), " ")
			fmt.Fprintln(options.Log, textfmt.Printable("Running the program again in a new twin, with "+flags))
		}
		t.addOperators(outcome.NeedsOperators)
		outcome, err = t.play(ctx)
	}
	if err != nil {
		return Outcome{}, err
	}
	if control := outcome.Confounders.Control(&outcome.Report); control != nil {
		unchanged, err := t.playControl(ctx, *control)
		if err != nil {
			return Outcome{}, fmt.Errorf("comparing with an unchanged twin: %w", err)
		}
		outcome.Confounders.Discount(&outcome.Report, unchanged.Report, unchanged.Confounders.Diagnoses)
	}
	policy.Decide(&outcome.Report)
	return outcome, nil
}

// Repeat calls Run so many times, for a change whose outcome hangs on the scheduler's free choice.
// Its report says in how many runs each finding appeared. onProgress is told how many runs have ended.
func Repeat(
	ctx context.Context, options twin.Options, request Request, policy report.Policy,
	runs int, onProgress func(done, total int),
) (Outcome, error) {
	return repeat(ctx, runs, onProgress, func(ctx context.Context, first bool) (Outcome, error) {
		options, request := options, request
		request.Alone = first
		if !first { // the others run side by side, and have one progress bar
			options.OnProgress = nil
		}
		return Run(ctx, options, request, policy)
	})
}

// repeat makes the first run alone, since that shows how big a twin is and so how many fit side by side.
func repeat(
	ctx context.Context, runs int, onProgress func(done, total int),
	run func(ctx context.Context, first bool) (Outcome, error),
) (Outcome, error) {
	outcome, err := run(ctx, true)
	if err != nil || runs == 1 {
		return outcome, err
	}
	reports := make([]report.Report, runs)
	reports[0] = outcome.Report
	proposals := make([][]proposal.Proposal, runs)
	proposals[0] = outcome.Proposals
	runAgain := func(ctx context.Context, i int) error {
		again, err := run(ctx, false)
		reports[1+i], proposals[1+i] = again.Report, again.Proposals
		return err
	}
	onDone := func(done int) { onProgress(1+done, runs) }
	if err := twin.ForEach(ctx, runs-1, twin.MaxParallel(outcome.Report.PodsPlayed()), onDone, runAgain); err != nil {
		return Outcome{}, err
	}
	outcome.Report = report.OfRuns(reports)
	outcome.Proposals = slices.Concat(proposals...)
	analysis.Sort(outcome.Report.Findings)
	return outcome, nil
}

// Save returns a snapshot of what the source of options becomes in a twin: settled, and then played for a time.
func Save(ctx context.Context, options twin.Options, played time.Duration) (Saved, error) {
	options.Saved = true
	result, err := twin.Run(ctx, options, saveJob, played)
	if err != nil {
		return Saved{}, err
	}
	saved := result.Snapshot
	if copied := options.Source.Copy; copied != nil { // the twin does not know where its source was
		saved.Context = copied.Context
		saved.Server = copied.Server
		saved.Namespace = copied.Namespace
		saved.Kubelets = copied.Kubelets
		saved.HelmReleases = copied.HelmReleases
	}
	return result, nil
}
