package rehearse

import (
	"context"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/change"
)

// period is a stretch of cluster time to be watched.
type period struct {
	before   *observe.State
	patience progress.Patience
	// minQuiet is how long nothing must have happened for the period to end.
	minQuiet time.Duration
	// monitor, if set, tries the calls and routes at each look.
	monitor *traffic.Monitor
	// turns is nil if no operator is to run.
	turns *operatorTurns
	// onTimeout is given what has been seen so far, before a wait of the change times out.
	onTimeout func(evidence.Observation)
}

// shortPeriod begins a period that is no part of the report's timeline, and in which nothing is waited for long.
// A rollout that makes no progress for stall is given up.
func (t *observedTwin) shortPeriod(ctx context.Context, stall time.Duration) period {
	turns := t.newOperatorTurns(ctx)
	before := t.observer.Mark()
	return period{before: before, turns: turns, minQuiet: 6 * time.Second, patience: progress.Patience{
		Stall:     stall,
		LookAhead: before.At.Add(time.Minute),
		Limit:     before.At.Add(time.Hour),
	}}
}

// activeChange is the part of a change.Run that has a say in when a period ends.
type activeChange interface {
	Poll() change.Activity
	KeepWaiting(change.ClusterState) bool
}

// noChange is the activeChange of a period in which the cluster is left to itself.
type noChange struct{}

func (noChange) Poll() change.Activity                { return change.Activity{} }
func (noChange) KeepWaiting(change.ClusterState) bool { return false }

// withPodWrites is an activeChange that also has a period wait for what pods have deleted.
type withPodWrites struct {
	activeChange
	ofKubectl   *change.PodWrites
	ofOperators *change.OperatorWrites
}

func (w withPodWrites) Poll() change.Activity {
	activity := w.activeChange.Poll()
	activity.Removed = activity.Removed || w.ofKubectl.Removed() || w.ofOperators.Removed()
	return activity
}

// watch lets time pass until the cluster has come to rest, or the limit on time or on pods is reached.
func (t *observedTwin) watch(ctx context.Context, p period, active activeChange) evidence.Observation {
	seen := evidence.Observation{Before: p.before, After: p.before, Thresholds: progress.Twin}
	tracker := progress.NewTracker(p.before, p.patience, seen.Thresholds)
	rest := restDetector{
		minQuiet:       p.minQuiet,
		anyTerminating: func() bool { return t.anyTerminating(ctx, p.before.At) },
	}
	podsBefore := t.PodsCreated()
	t.TakePodsOverMemoryLimit() // those were of an earlier period

	for {
		time.Sleep(min(lookInterval(len(seen.After.Pods)), time.Until(p.patience.Limit)))
		if p.monitor != nil {
			t.observer.WatchRouting(ctx)
		}
		seen.After, seen.History = t.observer.Now()
		if p.monitor != nil {
			p.monitor.Update(seen.After)
		}
		tracker.Update(seen.After, seen.History, t.NextPodChanges())
		for _, pod := range tracker.StormPods() {
			t.SlowPodRejections(pod)
		}
		activity := active.Poll()
		if activity.Busy {
			tracker.MarkActive()
		}
		now := look{at: seen.After.At, quiet: tracker.QuietFor(), awaitsRetry: tracker.AwaitsRetry(), change: activity}

		if !now.at.Before(p.patience.Limit) {
			seen.CutOff = now.isUnfinished()
			break
		}
		if t.isPastSlice() {
			break
		}
		if passesPodLimit(seen.Before, seen.After, t.PodsCreated()-podsBefore, t.PodLimit()) {
			seen.CutOff = true
			seen.Limits.Pods = t.PodLimit()
			break
		}
		atRest := rest.atRest(now)
		if p.turns.keepGoing(ctx, now, seen.After, atRest) {
			atRest = false
		}
		keepWaiting := active.KeepWaiting(change.ClusterState{
			AtRest:    atRest,
			Stuck:     atRest && tracker.Stuck(),
			TaskStuck: atRest && activity.OnWallClock && isTaskStuck(seen, tracker.Outcome()),
			BeforeTimeout: func() {
				seen.Progress = tracker.Outcome()
				p.onTimeout(seen)
			},
		})
		if atRest && !keepWaiting {
			break
		}
	}
	seen.Progress = tracker.Outcome()
	seen.Denials = t.Denials(ctx)
	seen.Operators = t.maskedActivities()
	seen.Limits.OutOfMemory = t.TakePodsOverMemoryLimit()
	return seen
}

// lookInterval is longer for a bigger cluster, where a look costs more. The history misses nothing between looks.
func lookInterval(pods int) time.Duration { return time.Duration(2+pods/500) * time.Second }

// anyTerminating reports whether an object that was deleted since a time is still there.
// If the objects cannot be listed, it assumes so.
func (t *observedTwin) anyTerminating(ctx context.Context, since time.Time) bool {
	items, err := t.observer.Inventory(ctx)
	if err != nil {
		return true
	}
	since = since.Truncate(time.Second) // as the API's timestamps are
	return slices.ContainsFunc(items, func(item observe.Item) bool {
		deleted := item.GetDeletionTimestamp()
		return deleted != nil && !deleted.Time.Before(since)
	})
}
