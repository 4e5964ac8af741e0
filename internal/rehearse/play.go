package rehearse

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

const (
	// defaultHorizon stretches up to longestPlay while there is progress.
	defaultHorizon = 15 * time.Minute
	longestPlay    = 3 * time.Hour
	// stall leaves a Deployment time to say that its deadline has passed.
	stall = diagnose.DefaultDeadline + 5*time.Second

	timelineLimit = 500
)

// command is kubectl or a program, once it has been started.
type command interface {
	Record() change.Record
	// UsageError is set if nothing was rehearsed.
	UsageError() error
	Removed() bool
	Display() string
	Output() string
	Abandon()
}

// stage is a twin under observation.
type stage struct {
	twin.Cluster
	client      kubernetes.Interface
	observer    *observe.Observer
	permissions rbac.Permissions
}

// Settle applies the source's manifests and lets the cluster come to rest. It returns what has watched that.
func Settle(ctx context.Context, cluster twin.Cluster) (*observe.Observer, error) {
	s, err := setStage(ctx, cluster)
	return s.observer, err
}

func setStage(ctx context.Context, cluster twin.Cluster) (s *stage, err error) {
	s = &stage{Cluster: cluster, client: kubernetes.NewForConfigOrDie(cluster.Config()), permissions: rbac.NewPermissions(cluster.Informers())}
	if s.observer, err = observe.Start(ctx, cluster.Config(), cluster.Informers()); err != nil {
		return s, err
	}
	return s, s.prepare(ctx)
}

// Play carries out plan inside a twin.
func Play(ctx context.Context, cluster twin.Cluster, plan Plan) (Outcome, error) {
	s, err := setStage(ctx, cluster)
	if err != nil {
		return Outcome{}, err
	}
	if plan.Save {
		saved, err := s.save(ctx, plan.Horizon)
		return Outcome{Saved: saved}, err
	}
	version, err := s.client.Discovery().ServerVersion()
	if err != nil {
		return Outcome{}, err
	}
	var aimed *faultRun
	if plan.WhatIf != nil && plan.Control == nil {
		if aimed, err = s.aim(ctx, *plan.WhatIf); err != nil {
			return Outcome{}, err
		}
	}
	items, err := s.observer.Inventory(ctx)
	if err != nil {
		return Outcome{}, err
	}
	s.TakeAssumptions() // what it took to build the source is not the change's concern
	s.EnableImageLookups()
	restless := len(s.NextPodChanges()) > 0

	c, run, err := s.perform(ctx, plan, aimed)
	if err != nil {
		return Outcome{}, err
	}
	c.ItemsBefore = items
	result := c.Judge()
	about, notes := describe(s.Source(), s.Gaps(), c.Before, version.GitVersion)
	restless = restless || slices.ContainsFunc(c.Before.Workloads, func(w *observe.Workload) bool { return !w.RolledOut })
	outcome := Outcome{
		Restless: restless || len(c.Before.CronJobs)+len(c.Before.HPAs)+len(result.Preexisting) > 0,
		Report: report.Report{
			Source: about, Played: report.Duration(c.After.At.Sub(c.Before.At)),
			Preexisting: result.Preexisting, Assumptions: append(notes, s.TakeAssumptions()...),
			Changes: c.Change.Changes(), Diff: c.Change.Differences(), Workloads: c.Workloads(), Timeline: c.History.Timeline(timelineLimit),
		},
	}
	outcome.Report.Chart = c.History.Chart(c.Before, outcome.Report.Workloads)
	if run != nil {
		outcome.Report.Command, outcome.Output = run.Display(), run.Output()
	}

	if upgrade, ok := run.(*upgradeRun); ok {
		outcome.Turns = upgrade.Turns()
	}

	// The timeline is closed. From here on the twin is only a place to experiment.
	if aimed != nil {
		outcome.Report.Changes = append(outcome.Report.Changes, aimed.machineChanges()...)
		result = result.With(aimed.verify(ctx, c, result.Findings))
	}
	var further diagnose.Result
	switch {
	case c.Limits.Pods > 0: // any experiment would make as many pods again
	case drainFailed(c):
		line, at := plan.drain(outcome.Turns)
		further, err = s.findBlockers(ctx, line, at, c)
	default:
		further, err = s.tryNextPods(ctx, c, result, plan.Control)
	}
	outcome.Report.Findings = slices.Concat(result.Findings, further.Findings)
	for _, spot := range further.BlindSpots {
		outcome.Tried = append(outcome.Tried, spot.Object)
	}
	outcome.Report.BlindSpots = slices.Concat(further.BlindSpots, result.BlindSpots)
	diagnose.Sort(outcome.Report.Findings)
	return outcome, err
}

// perform runs the command, and plays on until the outcome can no longer change.
// In a control run there is no command, and the returned run is nil.
func (s *stage) perform(ctx context.Context, plan Plan, aimed *faultRun) (*diagnose.Case, command, error) {
	s.SetPhase("playing")
	before := s.observer.Mark()
	scene := scene{
		before: before, quiet: 30 * time.Second,
		patience: diagnose.Patience{
			Stall: stall, Thorough: true,
			LookAhead: before.At.Add(cmp.Or(plan.Horizon, defaultHorizon)), Limit: before.At.Add(cmp.Or(plan.Horizon, longestPlay)),
		},
	}
	var run command
	switch {
	case plan.Control != nil:
		s.SetPhase("comparing with an unchanged twin")
		scene.quiet, scene.patience.Limit = plan.Control.Played, before.At.Add(plan.Control.Played)
	case plan.Program != nil:
		program, err := s.startProgram(ctx, plan.Program)
		if err != nil {
			return nil, nil, err
		}
		run, scene.program = program, program
	case plan.Requests != nil:
		started, err := s.startRequests(ctx, *plan.Requests)
		if err != nil {
			return nil, nil, err
		}
		run, scene.running = started, started.Running
	case aimed != nil:
		aimed.start(ctx)
		run, scene.busy = aimed, aimed.running
	case plan.Upgrade != nil:
		upgrade := s.startUpgrade(ctx, *plan.Upgrade)
		run, scene.running, scene.busy = upgrade, upgrade.running, upgrade.busy
		scene.patience.Limit = before.At.Add(cmp.Or(plan.Horizon, longestPlay*time.Duration(len(plan.Upgrade.Batches))))
	default:
		started, err := kubectl.Start(plan.Command, s.Config(), s.Dir())
		if err != nil {
			return nil, nil, err
		}
		run, scene.running = started, started.Running
	}
	if run != nil {
		defer run.Abandon()
		scene.deletes = run.Removed
	}
	c := s.play(ctx, scene)
	if run != nil {
		if err := run.UsageError(); err != nil {
			return nil, nil, err
		}
		c.Change = run.Record()
	}
	if aimed != nil {
		aimed.conclude(c)
	}
	var err error
	c.ItemsAfter, err = s.observer.Inventory(ctx)
	return c, run, err
}
