package rehearse

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/passwords"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/analysis/recording"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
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
	stallTimeout = observe.DefaultDeadline + 5*time.Second
	// quietAfterChange is how long nothing must have happened for a rehearsal to end.
	quietAfterChange = 30 * time.Second

	// maxTimeline is the most entries that a report's timeline has. One reason may take a tenth of them.
	maxTimeline = 10 * report.MomentsPerReason
)

// Play is a rehearsal inside a twin. It returns an error only if the change could not be made or watched.
// With Settings.Auto it stops short if the change needs operators that have not run, and only names those.
func Play(ctx context.Context, cluster twin.Cluster, request Request) (Outcome, error) {
	t, err := settleForChange(ctx, cluster)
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
	e, result, err := t.makeChange(ctx, base, toMake, request.Horizon)
	if err != nil {
		return Outcome{}, err
	}
	if err := t.completeEvidence(ctx, base, e); err != nil {
		return Outcome{}, err
	}
	if missing := t.missingOperators(e); len(missing) > 0 {
		return Outcome{NeedsOperators: missing}, nil
	}
	if err := checkOperatorsExist(t.OperatorSettings(), e); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Report: t.reportOfTimeline(base, e), Output: result.Output, Turns: result.Turns}
	outcome.Report.Command = result.Command
	outcome.Report.Changes = append(outcome.Report.Changes, result.NodeChanges...)
	if t.isPastSlice() {
		return t.withFootprint(outcome, e), nil
	}
	found := analysis.Judge(e)

	// The timeline is closed. From here on the twin is only a place to experiment.
	if err := t.experiment(ctx, e, result, found); err != nil {
		return Outcome{}, err
	}
	all := outcome.addFindings(base, e, found)
	t.addFoundAtTimeout(&outcome.Report)
	outcome.Report.BlindSpots = append(outcome.Report.BlindSpots, result.BlindSpots...)
	outcome.Report.Assumptions = slices.Concat(result.Assumptions, outcome.Report.Assumptions)
	if request.Propose {
		outcome.Proposals = t.propose(ctx, e, all)
	}
	t.secrets.maskQuotes(&outcome.Report)
	return t.withFootprint(outcome, e), nil
}

// experiment adds to the evidence what the timeline cannot show. found is what the timeline has shown.
func (t *observedTwin) experiment(
	ctx context.Context, e *evidence.Evidence, result change.Result, found analysis.Result,
) error {
	known := found
	for _, checks := range result.Faults {
		e.FaultChecks = append(e.FaultChecks, runFaultChecks(ctx, checks, known.Findings))
		known = found.With(analysis.JudgeExperiments(e))
	}

	var err error
	switch {
	case e.Limits.Pods > 0: // any experiment would create as many pods again
	case result.Drain != nil && drainFailed(e):
		e.Drains, err = t.forceDrains(ctx, *result.Drain, e.After)
	default:
		// A next pod comes at some later time, when the control plane has had to open its watches again.
		if t.EndForbiddenWatches(ctx) {
			time.Sleep(time.Second)
		}
		e.NextPods, err = t.tryNextPods(ctx, e, func(next nextPod) bool {
			return next.reached && !known.Faults(next.owner) && !onlyGotOrders(e, next.owner)
		})
		e.Shutdowns = t.tryShutdowns(ctx, e)
	}
	return err
}

// playControl is a rehearsal without a change. It plays as long as the rehearsal did, and tries the same pods.
func playControl(ctx context.Context, cluster twin.Cluster, control Control) (Outcome, error) {
	t, err := settle(ctx, cluster)
	if err == nil && control.Merge != nil {
		_, err = t.newChange(ctx, ChangeSpec{Merge: control.Merge})
	}
	if err != nil {
		return Outcome{}, err
	}
	base, err := t.takeBaseline(ctx)
	if err != nil {
		return Outcome{}, err
	}
	t.SetPhase("comparing with an unchanged twin")
	period := t.rehearsalPeriod(ctx, control.Horizon, control.Played)
	period.minQuiet = control.Played
	e := &evidence.Evidence{Observation: t.watch(ctx, period, noChange{})}
	e.Edges = period.monitor.Edges(e.History, e.Change.Wrote)
	if err := t.completeEvidence(ctx, base, e); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Report: t.reportOfTimeline(base, e)}
	found := analysis.Judge(e)
	if e.Limits.Pods == 0 {
		e.NextPods, err = t.tryNextPods(ctx, e, func(next nextPod) bool {
			return slices.Contains(control.Try, next.owner)
		})
		if err != nil {
			return Outcome{}, err
		}
	}
	outcome.addFindings(base, e, found)
	return t.withFootprint(outcome, e), nil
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
	t.TakeImageMoves()
	t.TakeCalledWebhooks()
	t.SourceLoaded()
	return baseline{version: version.GitVersion, items: items, podsWillChange: len(t.NextPodChanges()) > 0}, nil
}

// makeChange starts a change, and watches until the outcome can no longer change.
func (t *observedTwin) makeChange(
	ctx context.Context, base baseline, toMake change.Change, horizon time.Duration,
) (*evidence.Evidence, change.Result, error) {
	t.SetPhase("playing")
	period := t.rehearsalPeriod(ctx, horizon, cmp.Or(horizon, longestPlayOf(toMake.Intents())))
	podWrites, err := change.NewPodWrites(t.Config())
	if err != nil {
		return nil, change.Result{}, err
	}
	t.InterceptPods(podWrites.Intercept)
	t.operatorWrites.BeginChange()
	run, err := toMake.Start(ctx)
	if err != nil {
		return nil, change.Result{}, err
	}
	defer run.Abandon()
	period.onTimeout = func(seen evidence.Observation) { t.judgeAtTimeout(ctx, base, seen, run.Record()) }
	var active activeChange = withPodWrites{run, podWrites, t.operatorWrites}
	if t.OperatorSettings().Auto {
		isMissing := func() bool { return t.waitsForOperator(ctx, base, period, run) }
		active = &untilOperatorIsMissing{activeChange: active, isMissing: isMissing}
	}
	e := &evidence.Evidence{Observation: t.watch(ctx, period, active)}
	e.Change = t.operatorWrites.AddTo(podWrites.AddTo(run.Record()), t.secrets.known.MaskValues)
	result := run.Result()
	// The pods of a node that is off count as ready until the node is missed, though they stopped serving at once.
	if !result.NodesMissed.IsZero() {
		e.History.Backdate(result.NodesMissed)
	}
	e.Edges = period.monitor.Edges(e.History, e.Change.Wrote)
	return e, result, result.Err
}

// longestPlayOf gives each batch of nodes that is rebooted as long as a whole change otherwise gets.
func longestPlayOf(intents []change.Intent) time.Duration {
	batches := kube.Filter(intents, func(intent change.Intent) bool { return len(intent.Reboots) > 0 })
	return longestPlay * time.Duration(max(1, len(batches)))
}

// rehearsalPeriod begins the period whose timeline is reported. It lasts no longer than limit.
func (t *observedTwin) rehearsalPeriod(ctx context.Context, horizon, limit time.Duration) period {
	t.observer.WatchRouting(ctx)
	turns := t.newOperatorTurns(ctx)
	before := t.observer.Mark()
	monitor := traffic.NewMonitor(before, traffic.Options{
		Assumed:       t.AssumedDependencies(),
		Misses:        traffic.MissesOf(t.Gaps()),
		RealAddresses: t.Source().Copy != nil,
	})
	patience := progress.Patience{
		Stall:     stallTimeout,
		Thorough:  true,
		LookAhead: before.At.Add(cmp.Or(horizon, defaultHorizon)),
		Limit:     before.At.Add(limit),
	}
	return period{before: before, monitor: monitor, turns: turns, minQuiet: quietAfterChange, patience: patience}
}

// completeEvidence adds what the rules need besides the change and what was watched.
func (t *observedTwin) completeEvidence(ctx context.Context, base baseline, e *evidence.Evidence) error {
	itemsAfter, err := t.observer.Inventory(ctx)
	if err != nil {
		return err
	}
	e.Purpose = evidence.Rehearsal
	e.ItemsBefore = withoutContentOf(e.Change.Intent().Follows, base.items)
	e.ItemsAfter = withoutContentOf(e.Change.Intent().Follows, itemsAfter)
	e.Gaps = t.Gaps()
	e.Webhooks = t.WebhookAnswers().WithoutObjects()
	e.WebhooksAsked = e.Webhooks.Answered(e.Change.Changes())
	e.Assumed = t.AssumedDependencies()
	e.Twin = evidence.Twin{StandIns: t.StandIns()}
	e.Twin.ImageMoves = t.TakeImageMoves()
	e.Twin.PublicImages = kube.Filter(graph.ImagesPulledAnew(e.Before, e.After), t.IsImagePublic)
	if copied := t.Source().Copy; copied != nil {
		e.Twin.Copied = true
		e.Twin.HelmReleases = copied.HelmReleases
	}
	e.NewPasswords = passwords.Changed(e.Before, e.After, t.Source().Fingerprints())
	return nil
}

// withoutContentOf returns items in which some custom resources have only their metadata. The change has done what
// their controllers would, so no rule may take their content as a sign of work that the twin has missed.
func withoutContentOf(followed []kube.Ref, items []observe.Item) []observe.Item {
	if len(followed) == 0 {
		return items
	}
	items = slices.Clone(items)
	for i, item := range items {
		if item.Custom != nil && slices.Contains(followed, item.Ref) {
			items[i].Custom = nil
		}
	}
	return items
}

// reportOfTimeline returns all of a report but its findings and its verdict.
// It must be called before any experiment, so that what the experiments assume stays out of the report.
func (t *observedTwin) reportOfTimeline(base baseline, e *evidence.Evidence) report.Report {
	about, assumptions := describeSource(t.Source(), e.Gaps, e.Before, base.version)
	workloads := analysis.Workloads(e)
	return report.Report{
		Source:       about,
		Played:       report.Duration(e.After.At.Sub(e.Before.At)),
		Assumptions:  append(assumptions, t.TakeAssumptions()...),
		Changes:      e.Change.Changes(),
		Diff:         e.Change.Differences(),
		Workloads:    workloads,
		Dependencies: analysis.Dependencies(e),
		Operators:    analysis.Operators(e),
		Timeline:     e.History.Timeline(maxTimeline),
		Chart:        e.History.Chart(e.Before, workloads),
	}
}

// addFindings puts into the report what was found in the timeline, and what the experiments after it have shown.
// It returns both together.
func (o *Outcome) addFindings(base baseline, e *evidence.Evidence, inTimeline analysis.Result) analysis.Result {
	recording.Save(e)
	inExperiments := analysis.JudgeExperiments(e)
	all := inTimeline.With(inExperiments)
	o.Report.Findings = all.Findings
	o.Report.BlindSpots = all.BlindSpots
	o.Report.Preexisting = all.Preexisting
	o.Confounders = analysis.FindConfounders(e, inTimeline, inExperiments, base.podsWillChange)
	return all
}
