package rehearse

import (
	"context"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// drainFailed is false for a drain that the horizon cut short: that is not known to fail.
func drainFailed(c *diagnose.Case) bool {
	return c.Change.Intent().Drains() && (c.Change.Failure != "" || c.Change.Running && !c.CutOff)
}

// findBlockers names all that stands in a drain's way. kubectl stops at its
// first refusals, so the drain is forced past them to meet the rest.
func (t *observedTwin) findBlockers(ctx context.Context, failed change.Drain, c *diagnose.Case) (diagnose.Result, error) {
	t.SetPhase("looking for more blockers")
	var result diagnose.Result
	drain, err := kubectl.DrainWith(ctx, failed, t.client)
	if err != nil {
		return result, err
	}
	// A node that could not be cordoned is a Rejected finding already.
	nodes := kube.Filter(drain.Nodes(), func(name string) bool {
		node := c.After.Node(name)
		return node != nil && node.Spec.Unschedulable
	})
	for _, node := range nodes {
		refusals := drain.Refusals(node)
		end := t.forceDrain(ctx, drain, node)
		if blockers := slices.Concat(refusals, drain.Remaining(node)); len(blockers) > 0 {
			result = result.With(c.Drain(end, node, blockers))
		}
	}
	if len(result.Findings)+len(result.BlindSpots) == 0 && len(nodes) > 0 {
		result = c.Drain(c.After, nodes[0], nil)
	}
	for i := range result.Findings {
		result.Findings[i].At = max(result.Findings[i].At, report.Duration(failed.Began))
	}
	return result, nil
}

// forceDrain drains a node with every override, and returns the state in which that has ended or is stuck.
func (t *observedTwin) forceDrain(ctx context.Context, drain *kubectl.Drain, node string) *observe.State {
	period := t.shortPeriod(diagnose.Linger)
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
