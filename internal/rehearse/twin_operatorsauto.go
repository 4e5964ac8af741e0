package rehearse

import (
	"context"

	"github.com/kubedry/kubedry/internal/analysis"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
)

// Operators must settle on the copy before a change, and only the change shows which of them it needs. So with
// --operator auto, Run makes the rehearsal again for as long as it names operators that have not run.

// missingOperators returns the operators that a change needs, and that have not been asked for.
// It returns none without Settings.Auto.
func (t *observedTwin) missingOperators(e *evidence.Evidence) []kube.Ref {
	settings := t.OperatorSettings()
	if !settings.Auto {
		return nil
	}
	t.calledWebhooks = append(t.calledWebhooks, t.TakeCalledWebhooks()...)
	return kube.Filter(analysis.OperatorsNeeded(e, t.calledWebhooks), func(workload kube.Ref) bool {
		_, requested := settings.RequestFor(workload)
		return !requested
	})
}

// waitsForOperator reports whether what a change has done so far needs an operator that has not been asked for.
func (t *observedTwin) waitsForOperator(ctx context.Context, base baseline, p period, run change.Run) bool {
	e := &evidence.Evidence{Change: run.Record(), Observation: evidence.Observation{Before: p.before}}
	e.After, e.History = t.observer.Now()
	e.ItemsBefore, e.Gaps = base.items, t.Gaps()
	e.ItemsAfter, _ = t.observer.Inventory(ctx) // the rehearsal lists them again at its end, and fails then
	return len(t.missingOperators(e)) > 0
}

// untilOperatorIsMissing is an activeChange that is not waited for once it may be waiting for an operator which does
// not run. A program would otherwise spend its whole timeout on the wall clock.
type untilOperatorIsMissing struct {
	activeChange
	isMissing func() bool
	// wasAtRest keeps isMissing, which lists all objects, from being asked twice in one stretch of rest.
	wasAtRest bool
}

func (u *untilOperatorIsMissing) KeepWaiting(cluster change.ClusterState) bool {
	waits, comesToRest := u.activeChange.KeepWaiting(cluster), cluster.AtRest && !u.wasAtRest
	u.wasAtRest = cluster.AtRest
	return waits && (!comesToRest || !u.isMissing())
}
