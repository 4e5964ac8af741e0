package rehearse

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/report"
)

// drainFailed is false for a drain that the horizon cut short: that is not known to fail.
func drainFailed(c *diagnose.Case) bool {
	return c.Change.Intent().Drains() && (c.Change.Failure != "" || c.Change.Running && !c.CutOff)
}

// drain returns the line of the drain that a plan ended in, and when that began.
func (p Plan) drain(turns []report.Turn) (kubectl.Line, report.Duration) {
	switch {
	case p.Requests != nil:
		return *p.Requests.Drain, 0
	case p.Upgrade != nil:
		last := turns[len(turns)-1]
		return DrainOf(last.Nodes...).Line, last.At
	}
	return p.Command.Line, 0
}

// findBlockers names all that stands in a drain's way. kubectl stops at its
// first refusals, so the drain is forced past them to meet the rest.
func (s *stage) findBlockers(ctx context.Context, line kubectl.Line, began report.Duration, c *diagnose.Case) (result diagnose.Result, err error) {
	s.SetPhase("looking for more blockers")
	drain, err := kubectl.NewDrain(ctx, line, s.client)
	if err != nil {
		return result, err
	}
	// A node that could not be cordoned is a Rejected finding already.
	nodes := slices.DeleteFunc(drain.Nodes(), func(name string) bool {
		node := c.After.Node(name)
		return node == nil || !node.Spec.Unschedulable
	})
	for _, node := range nodes {
		refusals := drain.Refusals(node)
		scene := s.aside(diagnose.Linger)
		forcing, stop := context.WithCancel(ctx)
		var done atomic.Bool
		go func() {
			drain.Force(forcing, node)
			done.Store(true)
		}()
		scene.running = func() bool { return !done.Load() }
		end := s.play(ctx, scene).After
		stop()
		if blockers := slices.Concat(refusals, drain.Remaining(node)); len(blockers) > 0 {
			result = result.With(c.Drain(end, node, blockers))
		}
	}
	if len(result.Findings)+len(result.BlindSpots) == 0 && len(nodes) > 0 {
		result = c.Drain(c.After, nodes[0], nil)
	}
	for i := range result.Findings {
		result.Findings[i].At = max(result.Findings[i].At, began)
	}
	return result, nil
}
