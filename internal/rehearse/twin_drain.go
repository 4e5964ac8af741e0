package rehearse

import (
	"context"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/kube"
)

// drainFailed is false for a drain that the horizon cut short: that is not known to fail.
func drainFailed(e *evidence.Evidence) bool {
	return e.Change.Intent().Drains() && (e.Change.Failure != "" || e.Change.Running && !e.CutOff)
}

// forceDrains meets all that stands in the way of a drain, which has ended in the state after.
// kubectl stops at its first refusals, so the drain is forced past them to meet the rest.
func (t *observedTwin) forceDrains(
	ctx context.Context, failed change.Drain, after *observe.State,
) ([]evidence.ForcedDrain, error) {
	t.SetPhase("looking for more blockers")
	drain, err := kubectl.DrainWith(ctx, failed, t.client)
	if err != nil {
		return nil, err
	}
	// A node that could not be cordoned is a Rejected finding already.
	nodes := kube.Filter(drain.Nodes(), func(name string) bool {
		node := after.Node(name)
		return node != nil && node.Spec.Unschedulable
	})
	var blocked []evidence.ForcedDrain
	for _, node := range nodes {
		refusals := drain.Refusals(node)
		end := t.forceDrain(ctx, drain, node)
		blockers := slices.Concat(refusals, drain.Remaining(node))
		if len(blockers) > 0 {
			forced := evidence.ForcedDrain{Node: node, Began: failed.Began, Blockers: blockers, End: end}
			blocked = append(blocked, forced)
		}
	}
	if len(blocked) == 0 && len(nodes) > 0 { // nothing holds the drain for good, so it ran out of time
		blocked = []evidence.ForcedDrain{{Node: nodes[0], Began: failed.Began, End: after}}
	}
	return blocked, nil
}

// forceDrain drains a node with every override, and returns the state in which that has ended or is stuck.
func (t *observedTwin) forceDrain(ctx context.Context, drain *kubectl.Drain, node string) *observe.State {
	period := t.shortPeriod(ctx, progress.RetryWindow)
	task := change.Go(ctx, func(ctx context.Context) error {
		drain.Force(ctx, node)
		return nil
	})
	defer task.Abandon()
	return t.watch(ctx, period, forcedDrain{task}).After
}

// forcedDrain is the activeChange of forceDrain.
type forcedDrain struct{ *change.Task }

func (d forcedDrain) Poll() change.Activity { return change.Activity{Waiting: d.Running()} }
