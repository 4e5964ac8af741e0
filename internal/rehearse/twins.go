package rehearse

import (
	"context"
	"fmt"

	"github.com/kubedry/kubedry/internal/analysis"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/rehearse/slice"
	"github.com/kubedry/kubedry/internal/twin"
)

// twins starts the twins of one rehearsal: one for each slice that is tried, and the control twin.
type twins struct {
	// options describes a twin of the whole cluster.
	options twin.Options
	request Request
	slice   *slice.Slice
	// control is set if the control twin was started beside the last twin, in case it is needed.
	control *twin.Spare
}

func newTwins(options twin.Options, request Request) *twins {
	t := &twins{options: options, request: request}
	if options.OnProgress != nil && options.Source.Copy != nil {
		options.OnProgress(twin.Progress{Phase: "looking for what the change can reach"})
	}
	t.slice = request.Slicer.Around(options.Config, request.Change.guess())
	return t
}

// addOperators has the real programs of some workloads run in the twins that follow.
func (t *twins) addOperators(workloads []kube.Ref) {
	t.options.Operators = t.options.Operators.WithPicked(workloads)
	t.slice = t.request.Slicer.Around(t.options.Config, t.request.Change.guess())
}

// play makes the change. It widens the slice and starts again until the change stays within it.
func (t *twins) play(ctx context.Context) (Outcome, error) {
	for {
		options := t.options
		options.Config = t.slice.Cut(options.Config)
		t.closeControl()
		if t.request.Alone {
			t.control = twin.StartSpare(ctx, withoutChange(options))
		}
		outcome, err := twin.Run(ctx, options, Job, t.request)
		if err != nil || len(outcome.NeedsOperators) > 0 {
			return outcome, err
		}
		if !t.slice.Widen(outcome.Footprint) {
			t.slice.Describe(&outcome.Report)
			return outcome, nil
		}
		if options.Program != nil {
			fmt.Fprintln(options.Log, "Running the program again in a new twin, which has more of the cluster")
		}
	}
}

// playControl repeats the last play without its change.
func (t *twins) playControl(ctx context.Context, control analysis.Control) (Outcome, error) {
	repeated := Control{Horizon: t.request.Horizon, Merge: t.request.Change.merge(), Control: control}
	for {
		var outcome Outcome
		var err error
		if t.control != nil {
			outcome, err = ControlJob.RunInSpare(t.control, repeated)
			t.closeControl()
		} else {
			options := withoutChange(t.options)
			options.Config = t.slice.Cut(options.Config)
			outcome, err = twin.Run(ctx, options, ControlJob, repeated)
		}
		if err != nil || !t.slice.Widen(outcome.Footprint) {
			return outcome, err
		}
	}
}

func (t *twins) closeControl() {
	if t.control != nil {
		t.control.Close()
		t.control = nil
	}
}

// withoutChange returns the options of a control twin.
func withoutChange(options twin.Options) twin.Options {
	options.Program, options.WebhookAnswers = nil, nil
	return options
}
