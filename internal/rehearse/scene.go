package rehearse

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// scene is a stretch of cluster time to be played.
type scene struct {
	before   *observe.State
	patience diagnose.Patience
	// quiet is how long nothing must have happened for the scene to end.
	quiet time.Duration
	// running reports whether a command is still at work. It may be nil.
	running func() bool
	// busy reports whether something is going on that no workload shows. It may be nil.
	busy func() bool
	// deletes reports whether the command deleted anything, which is then waited for. It may be nil.
	deletes func() bool
	// program, if set, has a say in the scene's pace and end.
	program *programRun
}

// play lets time pass until the cluster has come to rest or a limit is reached: on time, or on the pods that are made.
func (s *stage) play(ctx context.Context, sc scene) *diagnose.Case {
	copied := ptr.Deref(s.Source().Copy, snapshot.Snapshot{})
	c := &diagnose.Case{
		Before: sc.before, Permissions: s.permissions, Progress: diagnose.NewProgress(sc.before, sc.patience),
		Gaps: s.Gaps(), Copied: s.Source().Copy != nil, HelmReleases: copied.HelmReleases,
	}
	var askAgain time.Time
	madeBefore := s.PodsCreated()
	s.TakePodsOverMemoryLimit() // those were of an earlier scene
	defer func() { c.Limits.Outgrown = s.TakePodsOverMemoryLimit() }()
	for pods := len(sc.before.Pods); ; pods = len(c.After.Pods) {
		// A look costs more in a bigger cluster. The history misses nothing between looks.
		time.Sleep(min(time.Second*time.Duration(2+pods/500), time.Until(sc.patience.Limit)))
		c.After, c.History = s.observer.Now()
		c.Progress.Update(c.After, c.History, s.NextPodChanges())
		for _, pod := range c.Progress.Storms() {
			s.SlowPodRejections(pod)
		}
		if sc.busy != nil && sc.busy() {
			c.Progress.Stir()
		}
		if sc.program != nil {
			sc.program.stir(c.Progress)
		}
		rested := false
		switch quiet := c.Progress.Quiet(); {
		case !c.After.At.Before(sc.patience.Limit):
			c.CutOff = quiet < time.Minute || sc.program != nil && sc.program.Running()
			return c
		case passesPodLimit(c, s.PodsCreated()-madeBefore, s.PodLimit()):
			c.CutOff, c.Limits.Pods = true, s.PodLimit()
			return c
		case quiet >= max(diagnose.Linger, sc.quiet):
			rested = true
		case quiet < sc.quiet, c.Progress.Waiting(), sc.running != nil && sc.running(), c.After.At.Before(askAgain):
		case sc.deletes != nil && sc.deletes() && s.anyTerminating(ctx, sc.before.At):
			askAgain = c.After.At.Add(30 * time.Second)
		default:
			rested = true
		}
		if sc.program != nil {
			rested = sc.program.over(c, rested)
		}
		if rested {
			return c
		}
	}
}

// passesPodLimit reports whether a scene in which so many pods have been made needs more than the limit.
// A new Job that cannot end within it is played for a third of the limit, which shows whether its pods work.
func passesPodLimit(c *diagnose.Case, made, limit int) bool {
	// The CronJobs that were there already may have run once a minute, and that is not the change's doing.
	made -= len(c.Before.CronJobs) * int(1+c.After.At.Sub(c.Before.At)/time.Minute)
	return made > limit || made > limit/3 && slices.ContainsFunc(c.After.Workloads, func(w *observe.Workload) bool {
		return w.Task && w.Desired > limit && !w.RolledOut && w.Failure == "" && w.Held == "" && c.Before.Workload(w.Object) == nil
	})
}

func (s *stage) anyTerminating(ctx context.Context, since time.Time) bool {
	items, err := s.observer.Inventory(ctx)
	return err != nil || slices.ContainsFunc(items, func(item observe.Item) bool {
		t := item.GetDeletionTimestamp()
		return t != nil && !t.Time.Before(since.Truncate(time.Second))
	})
}

// aside returns a scene of the twin's own, in which nothing is waited for long.
func (s *stage) aside(stall time.Duration) scene {
	before := s.observer.Mark()
	return scene{before: before, quiet: 6 * time.Second, patience: diagnose.Patience{
		Stall: stall, LookAhead: before.At.Add(time.Minute), Limit: before.At.Add(time.Hour),
	}}
}
