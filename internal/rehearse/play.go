package rehearse

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/kubedry/kubedry/internal/diagnose"
	"github.com/kubedry/kubedry/internal/kubectl"
	"github.com/kubedry/kubedry/internal/observe"
	"github.com/kubedry/kubedry/internal/operator"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

const (
	// defaultHorizon stretches up to longestPlay while there is progress.
	defaultHorizon = 15 * time.Minute
	longestPlay    = 3 * time.Hour
	// stall is a Deployment's default progress deadline.
	stall = 10*time.Minute + 5*time.Second

	timelineLimit = 500
)

// stage is a twin under observation.
type stage struct {
	twin.Cluster
	client      kubernetes.Interface
	observer    *observe.Observer
	permissions operator.Permissions
}

// Play carries out plan inside a twin.
func Play(ctx context.Context, cluster twin.Cluster, plan Plan) (Outcome, error) {
	s := &stage{Cluster: cluster, client: kubernetes.NewForConfigOrDie(cluster.Config()), permissions: operator.NewPermissions(cluster.Informers())}
	var err error
	if s.observer, err = observe.Start(ctx, cluster.Config(), cluster.Informers()); err != nil {
		return Outcome{}, err
	}
	if err := s.prepare(ctx, plan.Source); err != nil {
		return Outcome{}, err
	}
	version, err := s.client.Discovery().ServerVersion()
	if err != nil {
		return Outcome{}, err
	}
	items, err := s.observer.Inventory(ctx)
	if err != nil {
		return Outcome{}, err
	}
	s.Assumptions() // what it took to build the source is not the change's concern
	restless := len(s.Foreseen()) > 0

	c, run, err := s.perform(ctx, plan)
	if err != nil {
		return Outcome{}, err
	}
	c.ItemsBefore = items
	result := c.Judge()
	outcome := Outcome{
		Restless: restless || len(c.Before.CronJobs)+len(c.Before.Autoscalers)+len(result.Preexisting) > 0,
		Report: report.Report{
			Command: plan.Command.Display, Played: report.Duration(c.After.At.Sub(c.Before.At)),
			Source:      report.Source{Name: plan.Source.Name, Version: version.GitVersion, Nodes: len(c.Before.Nodes), Pods: len(c.Before.Pods)},
			Preexisting: result.Preexisting, Assumptions: s.Assumptions(),
			Changes: c.Change.Changes(), Workloads: c.Workloads(), Timeline: c.History.Timeline(timelineLimit),
		},
	}
	if run != nil {
		outcome.Output = run.Output()
	}

	// The timeline is closed. From here on the twin is only a place to experiment.
	var further diagnose.Result
	if drainFailed(c) {
		further.Findings, err = s.findBlockers(ctx, plan.Command.Line, c)
	} else {
		further, err = s.tryNextPods(ctx, c, result, plan.Control)
	}
	outcome.Report.Findings = slices.Concat(result.Findings, further.Findings)
	outcome.Report.BlindSpots = slices.Concat(further.BlindSpots, result.BlindSpots)
	diagnose.Sort(outcome.Report.Findings)
	return outcome, err
}

// perform runs the command, and plays on until the outcome can no longer change.
// In a control run there is no command, and the returned run is nil.
func (s *stage) perform(ctx context.Context, plan Plan) (*diagnose.Case, *kubectl.Run, error) {
	s.Announce("playing")
	before := s.observer.Mark()
	scene := scene{
		before: before, quiet: 30 * time.Second,
		patience: diagnose.Patience{
			Stall: stall, Thorough: true,
			LookAhead: before.At.Add(cmp.Or(plan.Horizon, defaultHorizon)), Limit: before.At.Add(cmp.Or(plan.Horizon, longestPlay)),
		},
	}
	var run *kubectl.Run
	if plan.Control != nil {
		s.Announce("comparing with an unchanged twin")
		scene.quiet, scene.patience.Limit = plan.Control.Played, before.At.Add(plan.Control.Played)
	} else {
		var err error
		if run, err = kubectl.Start(plan.Command, s.Config(), s.Dir()); err != nil {
			return nil, nil, err
		}
		defer run.Abandon()
		scene.running, scene.deletes = run.Running, func() bool { return run.Record().Removes() }
	}
	c := s.play(ctx, scene)
	if run != nil {
		if err := run.UsageError(); err != nil {
			return nil, nil, err
		}
		c.Change = run.Record()
	}
	var err error
	c.ItemsAfter, err = s.observer.Inventory(ctx)
	return c, run, err
}
