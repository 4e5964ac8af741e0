package plan

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
)

// NewChange returns the change that sends p to a twin. It does so with the very code that later sends p to the
// real cluster. observer must be watching the twin of config.
func NewChange(p Plan, config *rest.Config, observer *observe.Observer) change.Change {
	return planChange{p, RunOptions{Config: config, Observer: observer, InTwin: true}}
}

type planChange struct {
	plan    Plan
	options RunOptions
}

func (c planChange) Intents() []change.Intent { return []change.Intent{c.plan.Intent} }

func (c planChange) Start(ctx context.Context) (change.Run, error) {
	run, err := Start(ctx, c.plan, c.options)
	if err != nil {
		return nil, err
	}
	task := change.Go(ctx, func(context.Context) error { return run.Wait() })
	return rehearsedRun{Task: task, plan: c.plan, run: run}, nil
}

// rehearsedRun is a Run in a twin, as a change.Run.
type rehearsedRun struct {
	*change.Task
	plan Plan
	run  *Run
}

func (r rehearsedRun) Poll() change.Activity {
	return change.Activity{Waiting: r.run.Running(), Removed: r.run.Removed()}
}

func (r rehearsedRun) Record() change.Record { return r.run.Record() }

// Result never has an error: the dry run that made the plan has refused whatever was wrong with the command.
func (r rehearsedRun) Result() change.Result {
	result := change.Result{Command: r.plan.Command}
	if r.plan.Drain != nil {
		result.Drain = r.plan.Drain.Drain()
	}
	return result
}

func (r rehearsedRun) Abandon() {
	r.run.Abandon()
	r.Task.Abandon()
}
