package rehearse

import (
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/change"
)

// terminatingRecheck is how long to leave between two listings of all objects.
const terminatingRecheck = 30 * time.Second

// look is what one look at a cluster tells about whether to stop.
type look struct {
	at time.Time
	// quiet is how long no workload has made progress, and the change has not been busy.
	quiet time.Duration
	// awaitsRetry is set if something has failed that a controller will try again.
	awaitsRetry bool
	change      change.Activity
}

// isUnfinished reports whether stopping at this look, which is at the limit on time, cuts something off.
func (l look) isUnfinished() bool { return l.quiet < time.Minute || l.change.OnWallClock }

// restDetector decides, look by look, whether a cluster has nothing more to do.
type restDetector struct {
	minQuiet time.Duration
	// anyTerminating lists all objects, which is costly. So it is asked last, and not again before recheckAt.
	anyTerminating func() bool
	recheckAt      time.Time
}

func (d *restDetector) atRest(now look) bool {
	if now.quiet < d.minQuiet {
		return false
	}
	if now.quiet >= progress.RetryWindow { // every controller has tried again by then, so whatever waits is stuck
		return true
	}
	if now.awaitsRetry || now.change.Waiting {
		return false
	}
	if now.at.Before(d.recheckAt) {
		return false
	}
	if now.change.Removed && d.anyTerminating() {
		d.recheckAt = now.at.Add(terminatingRecheck)
		return false
	}
	return true
}

// passesPodLimit reports whether a period in which so many pods have been created needs more than the limit.
// A new Job that cannot end within the limit is played for a third of it, which shows whether its pods work.
func passesPodLimit(before, after *observe.State, created, limit int) bool {
	// The CronJobs that were there already may have run once a minute, and that is not the change's doing.
	minutes := int(1 + after.At.Sub(before.At)/time.Minute)
	created -= len(before.CronJobs) * minutes
	if created <= limit/3 {
		return false
	}
	return created > limit || slices.ContainsFunc(after.Workloads, func(w *observe.Workload) bool {
		isRunningJob := w.Task && !w.RolledOut && w.Failure == "" && w.Held == ""
		return isRunningJob && w.Desired > limit && before.Workload(w.Object) == nil
	})
}
