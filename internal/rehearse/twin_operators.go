package rehearse

import (
	"context"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube/operators"
)

// An operator's own timers run on the wall clock, on which a whole rehearsal may take a second. So whenever the cluster
// has been quiet for a while, the operators get a turn on the wall clock.

const (
	// quietBeforeTurn is the cluster time without progress after which the operators get a turn. After a turn in which
	// they have written something, the cluster gets as long to act on that.
	quietBeforeTurn = 6 * time.Second
	// An operator gets these parts of Settings.Wait if nothing shows that it has work left, and if its resource reports
	// a failure, which it may get over at its next try.
	idleShare   = 20
	failedShare = 3
)

// operatorTurns gives the operators their turns during one period.
type operatorTurns struct {
	twin *observedTwin
	// atStart has each of their resources as it was when the period began.
	atStart map[types.UID]resourceVersion
	// writesAtStart counts their writes up to then.
	writesAtStart int
	// isBrief has them waited for only until they have started.
	isBrief bool

	// waited is the wall-clock time that they have had since the cluster last made progress, which was at lastProgress.
	waited       time.Duration
	lastProgress time.Time
	// hadTurn is set if they have had a turn since then.
	hadTurn bool
	// busyUntil is the cluster time until which their last writes may have effects.
	busyUntil time.Time
}

// resourceVersion is the spec of a custom resource, and what its status says.
type resourceVersion struct {
	generation int64
	state      operators.State
}

// newOperatorTurns returns nil if no operator is to run.
func (t *observedTwin) newOperatorTurns(ctx context.Context) *operatorTurns {
	if settings := t.OperatorSettings(); len(settings.Requests) == 0 && !settings.Auto {
		return nil
	}
	turns := &operatorTurns{twin: t, atStart: map[types.UID]resourceVersion{}}
	for _, activity := range t.OperatorActivities() {
		turns.writesAtStart += activity.Writes
		for _, resource := range t.resourcesOf(ctx, activity) {
			turns.atStart[resource.GetUID()] = versionOf(&resource)
		}
	}
	return turns
}

// forgetStart has the resources whose status is behind waited for, although they have been so from the start.
func (o *operatorTurns) forgetStart() {
	if o != nil {
		maps.DeleteFunc(o.atStart, func(_ types.UID, at resourceVersion) bool { return at.state == operators.Behind })
	}
}

// beBrief is for an experiment, which asks only whether pods start.
func (o *operatorTurns) beBrief() {
	if o != nil {
		o.isBrief = true
	}
}

func versionOf(resource *unstructured.Unstructured) resourceVersion {
	return resourceVersion{resource.GetGeneration(), operators.StandingOf(resource).State}
}

// resourcesOf lists the custom resources that a running operator controls.
func (t *observedTwin) resourcesOf(ctx context.Context, activity operators.Activity) []unstructured.Unstructured {
	if activity.Running == 0 {
		return nil
	}
	var all []unstructured.Unstructured
	client := dynamic.NewForConfigOrDie(t.Config())
	for _, resource := range activity.Controls {
		// A kind that cannot be listed has a blind spot of its own.
		if list, err := client.Resource(resource).List(ctx, metav1.ListOptions{}); err == nil {
			all = append(all, list.Items...)
		}
	}
	return all
}

// keepGoing gives the operators a turn if one is due. It reports whether what they have written must yet be played.
// state is the cluster at this look, and atRest is set if the period would end at it.
func (o *operatorTurns) keepGoing(ctx context.Context, now look, state *observe.State, atRest bool) bool {
	if o == nil {
		return false
	}
	if progressed := now.at.Add(-now.quiet); progressed.After(o.lastProgress) {
		o.lastProgress, o.waited, o.hadTurn = progressed, 0, false
	}
	if now.at.Before(o.busyUntil) {
		return true
	}
	if !atRest && (o.hadTurn || now.quiet < quietBeforeTurn) {
		return false
	}
	o.hadTurn = true
	// The first wait is made even with no patience, since it lasts until the operators have started.
	for isFirst := true; ; isFirst = false {
		left := o.timeLeft(ctx, state, atRest)
		if left <= 0 && !isFirst {
			return false
		}
		turn := o.twin.AwaitOperators(ctx, max(0, left))
		o.waited += turn.Waited
		if turn.WroteObject && left > 0 {
			o.busyUntil, o.hadTurn = time.Now().Add(quietBeforeTurn), false
			return true
		}
	}
}

// timeLeft returns how much longer the operators are to be waited for.
func (o *operatorTurns) timeLeft(ctx context.Context, state *observe.State, atRest bool) time.Duration {
	if o.isBrief {
		return 0
	}
	wait, activities := o.twin.OperatorSettings().Wait, o.twin.OperatorActivities()
	patience := o.patience(ctx, state, activities)
	for _, activity := range activities {
		if activity.FirstPassWithin > 0 {
			patience = max(patience, min(o.waited+activity.FirstPassWithin, wait))
		}
	}
	if atRest {
		patience = max(patience, wait/idleShare)
	}
	return patience - o.waited
}

// patience returns how long the operators are to be waited for, going by the status of their resources.
func (o *operatorTurns) patience(
	ctx context.Context, state *observe.State, activities []operators.Activity,
) time.Duration {
	writes := 0
	for _, activity := range activities {
		writes += activity.Writes
	}
	var longest time.Duration
	for _, activity := range activities {
		for _, resource := range o.twin.resourcesOf(ctx, activity) {
			cannotConnect := operators.TellsOfFailedConnection(operators.StandingOf(&resource).Message)
			waitsInVain := activity.LacksApplication() || cannotConnect && len(activity.Unanswered) > 0
			if !waitsInVain {
				longest = max(longest, o.patienceFor(&resource, state, writes > o.writesAtStart))
			}
		}
	}
	return longest
}

// patienceFor returns how long one resource is to be waited for. haveWritten is set if the operators have written
// anything in this period.
func (o *operatorTurns) patienceFor(
	resource *unstructured.Unstructured, state *observe.State, haveWritten bool,
) time.Duration {
	wait, now := o.twin.OperatorSettings().Wait, versionOf(resource)
	switch {
	case now == o.atStart[resource.GetUID()]:
		return 0
	case now.state == operators.Behind, resource.GetDeletionTimestamp() != nil && now.state != operators.Failed:
		return wait
	case now.state == operators.Current:
		return 0
	case state.HasUnfinishedWorkloadOf(resource): // it is the cluster that the operator waits for
		return 0
	case now.state == operators.Failed:
		return wait / failedShare
	case now.state == operators.Working:
		return wait
	case !haveWritten: // the status cannot tell, and nothing shows that the operator has seen the new spec
		return wait / failedShare
	}
	return 0
}
