package rehearse

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// period is a stretch of cluster time to be watched.
type period struct {
	before   *observe.State
	patience diagnose.Patience
	// minQuiet is how long nothing must have happened for the period to end.
	minQuiet time.Duration
}

// shortPeriod begins a period that is no part of the report's timeline, and in which nothing is waited for long.
// A rollout that makes no progress for stall is given up.
func (t *observedTwin) shortPeriod(stall time.Duration) period {
	before := t.observer.Mark()
	return period{before: before, minQuiet: 6 * time.Second, patience: diagnose.Patience{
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

// watch lets time pass until the cluster has come to rest, or the limit on time or on pods is reached.
func (t *observedTwin) watch(ctx context.Context, p period, active activeChange) *diagnose.Case {
	copied := t.Source().Copy
	c := &diagnose.Case{
		Before:       p.before,
		Permissions:  t.permissions,
		Progress:     diagnose.NewProgress(p.before, p.patience),
		Gaps:         t.Gaps(),
		Copied:       copied != nil,
		HelmReleases: ptr.Deref(copied, snapshot.Snapshot{}).HelmReleases,
	}
	rest := restDetector{
		minQuiet:       p.minQuiet,
		anyTerminating: func() bool { return t.anyTerminating(ctx, p.before.At) },
	}
	podsBefore := t.PodsCreated()
	t.TakePodsOverMemoryLimit() // those were of an earlier period
	defer func() { c.Limits.Outgrown = t.TakePodsOverMemoryLimit() }()

	for last := p.before; ; last = c.After {
		time.Sleep(min(lookInterval(len(last.Pods)), time.Until(p.patience.Limit)))
		c.After, c.History = t.observer.Now()
		c.Progress.Update(c.After, c.History, t.NextPodChanges())
		for _, pod := range c.Progress.Storms() {
			t.SlowPodRejections(pod)
		}
		activity := active.Poll()
		if activity.Busy {
			c.Progress.Stir()
		}
		now := look{at: c.After.At, quiet: c.Progress.Quiet(), awaitsRetry: c.Progress.Waiting(), change: activity}

		if !now.at.Before(p.patience.Limit) {
			c.CutOff = now.isUnfinished()
			return c
		}
		if passesPodLimit(c.Before, c.After, t.PodsCreated()-podsBefore, t.PodLimit()) {
			c.CutOff = true
			c.Limits.Pods = t.PodLimit()
			return c
		}
		atRest := rest.atRest(now)
		keepWaiting := active.KeepWaiting(change.ClusterState{AtRest: atRest, Stuck: atRest && c.Progress.Stuck()})
		if atRest && !keepWaiting {
			return c
		}
	}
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
