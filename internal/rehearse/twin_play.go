package rehearse

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

const (
	// defaultHorizon is how far a rehearsal looks ahead. It stretches up to longestPlay while there is progress.
	defaultHorizon = 15 * time.Minute
	longestPlay    = 3 * time.Hour
	// stallTimeout leaves a Deployment time to say that its progress deadline has passed.
	stallTimeout = diagnose.DefaultDeadline + 5*time.Second
	// quietAfterChange is how long nothing must have happened for a rehearsal to end.
	quietAfterChange = 30 * time.Second

	// maxTimeline is the most entries that a report's timeline has.
	maxTimeline = 500
)

// Play is a rehearsal inside a twin. It returns an error only if the change could not be made or watched.
func Play(ctx context.Context, cluster twin.Cluster, request Request) (Outcome, error) {
	t, err := settle(ctx, cluster)
	if err != nil {
		return Outcome{}, err
	}
	toMake, err := t.newChange(ctx, request.Change)
	if err != nil {
		return Outcome{}, err
	}
	base, err := t.takeBaseline(ctx)
	if err != nil {
		return Outcome{}, err
	}
	c, result, err := t.makeChange(ctx, toMake, request.Horizon)
	if err != nil {
		return Outcome{}, err
	}
	judged, outcome, err := t.closeTimeline(ctx, base, c)
	if err != nil {
		return Outcome{}, err
	}
	outcome.Output = result.Output
	outcome.Turns = result.Turns
	outcome.Report.Command = result.Command
	outcome.Report.Changes = append(outcome.Report.Changes, result.NodeChanges...)

	// From here on the twin is only a place to experiment.
	for _, checks := range result.Faults {
		judged = judged.With(runFaultChecks(ctx, checks, c, judged.Findings))
	}
	var further diagnose.Result
	switch {
	case c.Limits.Pods > 0: // any experiment would make as many pods again
	case result.Drain != nil && drainFailed(c):
		further, err = t.findBlockers(ctx, *result.Drain, c)
	default:
		further, err = t.tryNextPods(ctx, c, judged, nil)
	}
	outcome.addFindings(judged, further)
	return outcome, err
}

// playControl is a rehearsal without a change. It plays as long as the rehearsal did, and tries the same pods.
func playControl(ctx context.Context, cluster twin.Cluster, control Control) (Outcome, error) {
	t, err := settle(ctx, cluster)
	if err != nil {
		return Outcome{}, err
	}
	base, err := t.takeBaseline(ctx)
	if err != nil {
		return Outcome{}, err
	}
	t.SetPhase("comparing with an unchanged twin")
	period := t.rehearsalPeriod(control.Horizon, control.Played)
	period.minQuiet = control.Played
	c := t.watch(ctx, period, noChange{})
	judged, outcome, err := t.closeTimeline(ctx, base, c)
	if err != nil {
		return Outcome{}, err
	}
	var further diagnose.Result
	if c.Limits.Pods == 0 {
		further, err = t.tryNextPods(ctx, c, judged, &control)
	}
	outcome.addFindings(judged, further)
	return outcome, err
}

// baseline is what is known of a twin just before its change.
type baseline struct {
	version string
	items   []observe.Item
	// podsWillChange is set if some pod was already due to change by itself.
	podsWillChange bool
}

// takeBaseline also has the twin keep apart, from then on, what it assumes for the sake of the change.
func (t *observedTwin) takeBaseline(ctx context.Context) (baseline, error) {
	version, err := t.client.Discovery().ServerVersion()
	if err != nil {
		return baseline{}, err
	}
	items, err := t.observer.Inventory(ctx)
	if err != nil {
		return baseline{}, err
	}
	t.TakeAssumptions() // what it took to build the source is not the change's concern
	t.EnableImageLookups()
	return baseline{version: version.GitVersion, items: items, podsWillChange: len(t.NextPodChanges()) > 0}, nil
}

// makeChange starts a change, and watches until the outcome can no longer change.
func (t *observedTwin) makeChange(
	ctx context.Context, toMake change.Change, horizon time.Duration,
) (*diagnose.Case, change.Result, error) {
	t.SetPhase("playing")
	period := t.rehearsalPeriod(horizon, cmp.Or(horizon, longestPlayOf(toMake.Intents())))
	run, err := toMake.Start(ctx)
	if err != nil {
		return nil, change.Result{}, err
	}
	defer run.Abandon()
	c := t.watch(ctx, period, run)
	c.Change = run.Record()
	result := run.Result()
	// The pods of a node that is off count as ready until the node is missed, though they stopped serving at once.
	if !result.NodesMissed.IsZero() {
		c.History.Backdate(result.NodesMissed)
	}
	return c, result, result.Err
}

// longestPlayOf gives each batch of nodes that is rebooted as long as a whole change otherwise gets.
func longestPlayOf(intents []change.Intent) time.Duration {
	batches := kube.Filter(intents, func(intent change.Intent) bool { return len(intent.Reboots) > 0 })
	return longestPlay * time.Duration(max(1, len(batches)))
}

// rehearsalPeriod begins the period whose timeline is reported. It lasts no longer than limit.
func (t *observedTwin) rehearsalPeriod(horizon, limit time.Duration) period {
	before := t.observer.Mark()
	return period{before: before, minQuiet: quietAfterChange, patience: diagnose.Patience{
		Stall:     stallTimeout,
		Thorough:  true,
		LookAhead: before.At.Add(cmp.Or(horizon, defaultHorizon)),
		Limit:     before.At.Add(limit),
	}}
}

// closeTimeline completes the evidence of the period that was watched, has it judged, and writes the report but for
// its findings.
func (t *observedTwin) closeTimeline(
	ctx context.Context, base baseline, c *diagnose.Case,
) (diagnose.Result, Outcome, error) {
	itemsAfter, err := t.observer.Inventory(ctx)
	if err != nil {
		return diagnose.Result{}, Outcome{}, err
	}
	c.ItemsBefore, c.ItemsAfter = base.items, itemsAfter
	judged := c.Judge()

	about, assumptions := describeSource(t.Source(), t.Gaps(), c.Before, base.version)
	workloads := c.Workloads()
	outcome := Outcome{
		Restless: base.podsWillChange || changesByItself(c.Before) || len(judged.Preexisting) > 0,
		Report: report.Report{
			Source:      about,
			Played:      report.Duration(c.After.At.Sub(c.Before.At)),
			Preexisting: judged.Preexisting,
			Assumptions: append(assumptions, t.TakeAssumptions()...),
			Changes:     c.Change.Changes(),
			Diff:        c.Change.Differences(),
			Workloads:   workloads,
			Timeline:    c.History.Timeline(maxTimeline),
			Chart:       c.History.Chart(c.Before, workloads),
		},
	}
	return judged, outcome, nil
}

// changesByItself reports whether a cluster has a rollout under way, a CronJob or a HorizontalPodAutoscaler.
func changesByItself(s *observe.State) bool {
	rollingOut := slices.ContainsFunc(s.Workloads, func(w *observe.Workload) bool { return !w.RolledOut })
	return rollingOut || len(s.CronJobs) > 0 || len(s.HPAs) > 0
}

// addFindings puts into the report what was found in the timeline, and in the experiments after it.
func (o *Outcome) addFindings(timeline, experiments diagnose.Result) {
	o.Report.Findings = slices.Concat(timeline.Findings, experiments.Findings)
	diagnose.Sort(o.Report.Findings)
	o.Report.BlindSpots = slices.Concat(experiments.BlindSpots, timeline.BlindSpots)
	for _, spot := range experiments.BlindSpots {
		o.Tried = append(o.Tried, spot.Object)
	}
}
