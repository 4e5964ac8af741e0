package ship

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/analysis"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

const (
	pollInterval = time.Second / 2
	// pollsToConfirm is how many polls in a row must show an error. Informers are not in step with each other.
	pollsToConfirm = 3
	// maxTimeline is how many moments a record keeps.
	maxTimeline = 200
)

// watch follows a change in the real cluster, from just before its first write.
type watch struct {
	*shipment
	observer *observe.Observer
	judge    *analysis.Watch
	// before is the cluster just before the first write.
	before *observe.State
	// pendingDeletions has the objects that the change deletes or takes along, and that are still there.
	pendingDeletions []plan.Edit
	// record is what the change has asked of the cluster.
	record change.Record
	// now is the cluster's time at the last poll.
	now time.Time
	// lastProgress is the line of progress that the user was last told.
	lastProgress string
	// helm is nil unless Helm makes the change.
	helm *helmRun
}

func (s *shipment) newWatch(ctx context.Context, observer *observe.Observer, d *draft) *watch {
	deletions := kube.Filter(d.Edits(), func(e plan.Edit) bool { return e.Action() == report.Deleted })
	for _, dependent := range d.dependents {
		deletions = append(deletions, dependent.Edit)
	}
	var items []observe.Item
	for _, e := range deletions {
		items = append(items, itemOf(e.Target, e.Before))
	}
	observer.WatchRouting(ctx)
	before := observer.Mark()
	return &watch{
		shipment:         s,
		observer:         observer,
		judge:            analysis.NewWatch(before, items, observer.Gaps(), s.Twin.Assumptions.Dependencies),
		before:           before,
		pendingDeletions: deletions,
	}
}

func itemOf(t plan.Target, object *unstructured.Unstructured) observe.Item {
	item := observe.Item{Ref: t.Object, Resource: t.GroupResource(), Object: object}
	if kube.IsCustomGroup(t.Group) {
		item.Custom = object
	}
	return item
}

// follow returns when the run has failed, or the change has settled or reached the watch limit.
// It returns earlier, with the errors, if the change shows errors that the user has not accepted.
func (w *watch) follow(ctx context.Context, run draftRun) ([]report.Finding, error) {
	for run.Sending() {
		if err := kube.Sleep(ctx, pollInterval/10); err != nil {
			return nil, err
		}
	}
	if err := w.begin(StepWatch); err != nil {
		return nil, err
	}
	var runEnded, healthySince time.Time
	pollsWithErrors := 0
	for {
		w.record = run.Record()
		if err := w.poll(ctx); err != nil || w.record.Failure != "" {
			return nil, err
		}
		errorsSeen := w.unacceptedErrors()
		hasErrors := len(errorsSeen) > 0
		if hasErrors {
			pollsWithErrors++
			if pollsWithErrors == pollsToConfirm || errorsSeen[0].Code == report.PodStorm {
				return errorsSeen, nil
			}
		} else {
			pollsWithErrors = 0
		}

		inProgress := w.judge.Going()
		if runEnded.IsZero() || w.record.Running {
			runEnded = w.now
		} else if !hasErrors {
			w.sayWaiting(inProgress)
		}
		healthy := !w.record.Running && len(inProgress) == 0 && !hasErrors && !w.cluster.unreachable.Load()
		if healthySince.IsZero() || !healthy {
			healthySince = w.now
		}
		settled := w.now.Sub(healthySince) >= w.Settle
		outOfTime := w.now.Sub(runEnded) >= w.WatchLimit && len(inProgress) > 0 && !hasErrors
		if settled || outOfTime {
			return nil, nil
		}
		if err := kube.Sleep(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

// unacceptedErrors returns the errors so far that trace to the change, and that the user has not accepted.
func (w *watch) unacceptedErrors() []report.Finding {
	traced, _ := w.judge.Findings()
	return kube.Filter(traced, func(f report.Finding) bool { return f.Severity == report.Error && !w.isAccepted(f) })
}

// isAccepted reports whether the user agreed to a finding beforehand, by allowing it or by confirming a rehearsal
// that had it as an error. A pod storm cannot be accepted, since it never ends.
func (s *shipment) isAccepted(f report.Finding) bool {
	if f.Code == report.PodStorm {
		return false
	}
	allowed, _ := s.Policy.Allows(f)
	return allowed || slices.ContainsFunc(s.Prediction.Findings, func(predicted report.Finding) bool {
		return predicted.Severity == report.Error && f.IsSame(predicted)
	})
}

// poll gives the judge the cluster as it is now.
func (w *watch) poll(ctx context.Context) error {
	var stillPending []plan.Edit
	var remaining []observe.Item
	for _, e := range w.pendingDeletions {
		now, err := w.cluster.client.Get(ctx, e.Target)
		if err != nil { // the object is not known to be gone
			now = e.Before
		}
		if now != nil && now.GetUID() == e.Before.GetUID() {
			stillPending = append(stillPending, e)
			remaining = append(remaining, itemOf(e.Target, now))
		}
	}
	w.pendingDeletions = stillPending
	w.observer.WatchRouting(ctx)
	state, happened := w.observer.Now()
	w.judge.Update(w.record, state, happened, remaining)
	w.now = state.At
	return ctx.Err()
}

// sayWaiting tells the user what is being waited for, unless that is what the user was last told.
func (w *watch) sayWaiting(awaited []string) {
	line := "waiting: " + textfmt.Some(awaited, 3)
	if len(awaited) == 0 {
		line = fmt.Sprintf("the cluster is healthy, and must stay so for %s", w.Settle)
	}
	if line != w.lastProgress {
		w.lastProgress = line
		w.Terminal.Say(line)
	}
}

// conclude records what happened, and ends the change or rolls it back. errorsSeen has what cut the watch short.
func (w *watch) conclude(ctx context.Context, errorsSeen []report.Finding) error {
	w.Outcome = new(w.judge.Outcome(maxTimeline))
	for i, f := range w.Outcome.Findings {
		w.Outcome.Findings[i].Allowed = f.Severity == report.Error && w.isAccepted(f)
	}
	manifest.Locate(w.manifests, w.namespace, w.Outcome.Findings, w.Outcome.Changes)
	w.Surprises = surprises(*w.Prediction, *w.Outcome)
	inProgress := w.judge.Going()
	switch {
	case len(errorsSeen) > 0:
		first := errorsSeen[0]
		return w.rollBack(ctx, fmt.Sprintf("%s %s: %s", first.Code, first.Object, first.Summary), errorsSeen)
	case w.record.Failure != "":
		return w.rollBack(ctx, "It could not be finished: "+w.record.Failure, nil)
	case len(w.Left) > 0:
		w.end(report.NeedsPerson, "All that could be undone is undone, but a part of the change is left.",
			strings.Join(textfmt.Each(w.Left, describeLeftover), "\n"))
	case len(inProgress) > 0:
		reason := fmt.Sprintf("It has shown no error, but is still in progress after %s: %s.",
			w.Outcome.Watched, textfmt.Some(inProgress, 3))
		w.end(report.Unsettled, reason,
			"Nobody is watching it now. Check on it with kubedry why, or revert it with: "+w.undoCommand())
	default:
		w.end(report.Shipped, "The change is made, and the cluster has settled.", "To take it back: "+w.undoCommand())
	}
	return nil
}
