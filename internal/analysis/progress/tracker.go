// Package progress tells a slow workload from a stuck one, and says when a cluster has come to rest.
//
// A Tracker is updated while cluster time passes. Its Outcome is plain data, which the rules judge.
package progress

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// Patience is how long a Tracker gives things to happen.
type Patience struct {
	// Stall is how long a workload may stand still before it is stalled, whatever the reason.
	Stall time.Duration
	// LookAhead is the time until which a pod that runs well is still watched for an expected end.
	LookAhead time.Time
	// Limit is the latest time that anything is waited for.
	Limit time.Time
	// Thorough also waits for what takes its time and is not in trouble yet: new
	// Jobs, a CronJob's next run, a scale-down, and the next crash of a pod that has had one.
	Thorough bool
}

// Tracker follows the workloads of a cluster.
type Tracker struct {
	patience   Patience
	thresholds Thresholds
	before     *observe.State
	tracks     map[kube.Ref]*track
	// lastActive is when something was last going on.
	lastActive time.Time

	// These are as of the last update.
	now         *observe.State
	history     *observe.History
	pending     []kube.Ref
	awaitsRetry bool
}

// track is what is remembered of one workload.
type track struct {
	// last is the workload as it was last seen, since a finished Job may be deleted.
	last   *observe.Workload
	status Status
	// milestones has every one that was reached. Only a new one is progress, so flapping is not.
	milestones sets.Set[milestone]
	// lastProgress is when the workload last made progress. lastExpected is when it last did,
	// or was expected to change by itself. Both are zero if it was stuck from the start.
	lastProgress, lastExpected time.Time
	// storm has the rejections up to the moment that they counted as a storm.
	storm []observe.PodEvent
}

func newTrack(w *observe.Workload) *track {
	return &track{last: w, status: Settled, milestones: sets.New[milestone]()}
}

// NewTracker follows a cluster from the state before.
func NewTracker(before *observe.State, patience Patience, thresholds Thresholds) *Tracker {
	t := &Tracker{
		patience:   patience,
		thresholds: thresholds,
		before:     before,
		tracks:     map[kube.Ref]*track{},
		lastActive: before.At,
		now:        before,
		history:    &observe.History{Start: before.At},
	}
	for _, w := range before.Workloads {
		tracked := newTrack(w)
		tracked.milestones.Insert(milestoneOf(w))
		if w.RolledOut || cause.OfWorkload(before, w).Transient {
			tracked.lastProgress, tracked.lastExpected = before.At, before.At
		}
		t.tracks[w.Object] = tracked
	}
	return t
}

// Update takes in the present. nextChanges says when each pod will change by itself,
// where that is known. It is how a slow start is told from a hung one.
func (t *Tracker) Update(now *observe.State, history *observe.History, nextChanges map[types.UID]time.Time) {
	t.now, t.history = now, history
	t.pending = nil
	t.awaitsRetry = len(now.HPAs) > 0
	for _, finished := range history.Finished { // a Job that deletes itself may come and go between two updates
		if now.Workload(finished.Job.Object) == nil {
			t.tracks[finished.Job.Object] = newTrack(finished.Job)
		}
	}
	active := false
	for _, w := range now.Workloads {
		tracked := t.tracks[w.Object]
		if tracked == nil {
			tracked = newTrack(w)
			t.tracks[w.Object] = tracked
		}
		expected := t.nextChangeOf(w, nextChanges)
		t.follow(tracked, w, !expected.IsZero())
		if tracked.status == Stalled && tracked.lastExpected.IsZero() {
			t.awaitsRetry = true
		}
		if tracked.status == Progressing && !t.isBackground(w) {
			t.pending = append(t.pending, w.Object)
			active = active || !expected.After(t.patience.Limit)
		}
	}
	others := t.otherWork(nextChanges)
	t.pending = append(t.pending, others...)
	if active || len(others) > 0 {
		t.lastActive = now.At
	}
}

// QuietFor returns how long nothing has been going on.
func (t *Tracker) QuietFor() time.Duration { return t.now.At.Sub(t.lastActive) }

// MarkActive says that something was done just now, whose effects may be yet to show.
func (t *Tracker) MarkActive() { t.lastActive = t.now.At }

// Stuck reports whether a workload has made progress since the start, and is failing now.
func (t *Tracker) Stuck() bool {
	for _, tracked := range t.tracks {
		if tracked.status.Failing() && tracked.lastProgress.After(t.before.At) && !tracked.last.Task {
			return true
		}
	}
	return false
}

// AwaitsRetry reports whether something is at rest that a slow loop may yet move:
// a kubelet that retries a mount, or an autoscaler that gathers metrics.
func (t *Tracker) AwaitsRetry() bool { return t.awaitsRetry }

// StormPods returns the last rejected pod of each storm.
func (t *Tracker) StormPods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, tracked := range t.tracks {
		if tracked.storm != nil {
			pods = append(pods, tracked.storm[len(tracked.storm)-1].Pod)
		}
	}
	return pods
}

// Outcome returns where every workload stands if time is up as of the last update.
func (t *Tracker) Outcome() Outcome {
	outcome := Outcome{Workloads: make(observe.Map[kube.Ref, Standing], len(t.tracks)), Pending: t.pending}
	for ref, tracked := range t.tracks {
		standing := Standing{
			Status:       tracked.status,
			LastProgress: tracked.lastProgress,
			Storm:        tracked.storm,
			Background:   t.isBackground(tracked.last),
		}
		if t.now.Workload(ref) == nil {
			standing.Deleted = tracked.last
		} else if tracked.status == Progressing {
			standing.Status = t.statusAtEnd(tracked)
		}
		outcome.Workloads[ref] = standing
	}
	return outcome
}
