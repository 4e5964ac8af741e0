package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/wake"
)

const (
	lookPause = time.Second / 2
	// sure is how many looks in a row must show an error. Watches are not in step with each other.
	sure = 3
	// timelineLimit is how many moments a record keeps.
	timelineLimit = 200
)

// watch is a change that is being made and watched.
type watch struct {
	*shipment
	stage plan.Stage
	live  *diagnose.Live
	// before is the cluster just before the first write.
	before *observe.State
	// doomed has the objects that are to be deleted and are still there.
	doomed []plan.Edit
	// made is what the change has asked of the cluster.
	made change.Record
	// now is the cluster's time at the last look, and said what was last told of it.
	now  time.Time
	said string
}

// carryOut writes, watches, and takes the change back if it goes wrong.
func (s *shipment) carryOut(ctx context.Context, d *draft) (err error) {
	ctx, stop := s.cluster.tended(ctx)
	defer stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	w := &watch{shipment: s, stage: plan.Stage{Config: s.cluster.config, Say: s.Say}}
	if w.stage.Observer, err = d.view.Start(ctx); err != nil {
		return err
	}
	journal, err := undo.Begin(s.UndoFile(), d.Plan, d.dependents)
	if err != nil {
		return fmt.Errorf("keeping what undo needs: %w", err)
	}
	defer journal.Close() //nolint:errcheck // every line has been synced
	if err := s.begin("write"); err != nil {
		return err
	}

	for _, e := range d.Edits() {
		if e.Action() == report.Deleted {
			w.doomed = append(w.doomed, e)
		}
	}
	for _, dependent := range d.dependents {
		w.doomed = append(w.doomed, dependent.Edit)
	}
	var items []observe.Item
	for _, e := range w.doomed {
		items = append(items, itemOf(e.Target, e.Before))
	}
	w.before = w.stage.Observer.Mark()
	w.live = diagnose.NewLive(w.before, items)
	writing := w.stage
	writing.Journal = journal
	run, err := plan.Start(ctx, d.Plan, writing)
	if err != nil {
		return err
	}
	s.wrote = true
	faults, err := w.follow(ctx, run)
	run.Abandon()
	failure := run.Wait()
	if effects, unread := undo.Read(s.UndoFile()); unread == nil && len(effects) == 0 && !run.Removed() {
		s.wrote = false
	}
	if err != nil {
		return err
	}
	return w.decide(ctx, faults, failure)
}

func itemOf(t plan.Target, o *unstructured.Unstructured) observe.Item {
	item := observe.Item{Ref: t.Object, Resource: t.GroupResource(), Object: o}
	if kube.IsCustomGroup(t.Group) {
		item.Custom = o
	}
	return item
}

// decide ends a change that has been watched. faults has the errors that cut that short, and failure is that of the writes.
func (w *watch) decide(ctx context.Context, faults []report.Finding, failure error) error {
	if !w.wrote && w.made.Failure != "" {
		refusal := stop{reason: sentence(w.made.Failure)}
		if errors.Is(failure, plan.ErrStale) {
			refusal.advice = runAgain
		}
		return cmp.Or(w.cluster.answers(ctx), error(refusal))
	}
	w.Outcome = new(w.live.Outcome(timelineLimit))
	for i, f := range w.Outcome.Findings {
		w.Outcome.Findings[i].Allowed = f.Severity == report.Error && w.accepted(f)
	}
	manifest.Locate(w.Manifests, w.Namespace, w.Outcome.Findings, w.Outcome.Changes)
	w.Surprises = surprises(*w.Prediction, *w.Outcome)
	switch going := w.live.Going(); {
	case len(faults) > 0:
		return w.rollBack(ctx, fmt.Sprintf("%s %s: %s", faults[0].Code, faults[0].Object, faults[0].Summary), faults)
	case w.made.Failure != "":
		return w.rollBack(ctx, "It could not be finished: "+w.made.Failure, nil)
	case len(w.Left) > 0:
		w.end(report.NeedsPerson, "All that could be undone is undone, but a part of the change is left.", strings.Join(textfmt.Each(w.Left, describeLeftover), "\n"))
	case len(going) > 0:
		w.end(report.Unsettled, fmt.Sprintf("It has shown no error, but is still going after %s: %s.", w.Outcome.Watched, textfmt.Some(going, 3)),
			"Nobody is watching it now. See how it goes with kubedry why, or take it back with: kubedry undo "+w.ID)
	default:
		w.end(report.Shipped, "The change is made, and the cluster has settled.", "To take it back: kubedry undo "+w.ID)
	}
	return nil
}

// follow returns when the change has settled, has failed or has had its time, or with the errors that it shows.
func (w *watch) follow(ctx context.Context, run *plan.Run) ([]report.Finding, error) {
	for run.Sending() {
		if err := wake.After(ctx, lookPause/10); err != nil {
			return nil, err
		}
	}
	if err := w.begin("watch"); err != nil {
		return nil, err
	}
	var written, calm time.Time
	for streak := 0; ; {
		w.made = run.Record()
		if err := w.look(ctx); err != nil || w.made.Failure != "" {
			return nil, err
		}
		traced, _ := w.live.Findings()
		faults := slices.DeleteFunc(traced, func(f report.Finding) bool { return f.Severity != report.Error || w.accepted(f) })
		if streak++; len(faults) == 0 {
			streak = 0
		} else if streak == sure || faults[0].Code == report.PodStorm {
			return faults, nil
		}

		going := w.live.Going()
		if written.IsZero() || w.made.Running {
			written = w.now
		} else if len(faults) == 0 {
			w.tell("waiting", going)
		}
		if calm.IsZero() || w.made.Running || len(going)+len(faults) > 0 || w.cluster.silent.Load() {
			calm = w.now
		}
		if w.now.Sub(calm) >= w.Settle || w.now.Sub(written) >= w.Limit && len(going) > 0 && len(faults) == 0 {
			return nil, nil
		}
		if err := wake.After(ctx, lookPause); err != nil {
			return nil, err
		}
	}
}

// accepted reports whether the user agreed to a finding beforehand. Nobody can agree to a storm, which never ends.
func (w *watch) accepted(f report.Finding) bool {
	allowed, _ := w.Policy.Allows(f)
	return f.Code != report.PodStorm && (allowed || slices.ContainsFunc(w.Prediction.Findings, func(foreseen report.Finding) bool {
		return foreseen.Severity == report.Error && f.IsSame(foreseen)
	}))
}

func (w *watch) look(ctx context.Context) error {
	var remaining []observe.Item
	w.doomed = slices.DeleteFunc(w.doomed, func(e plan.Edit) bool {
		now, err := w.cluster.client.Get(ctx, e.Target)
		if err != nil { // not known to be gone
			now = e.Before
		}
		if now == nil || now.GetUID() != e.Before.GetUID() {
			return true
		}
		remaining = append(remaining, itemOf(e.Target, now))
		return false
	})
	state, history := w.stage.Observer.Now()
	w.live.Update(w.made, state, history, remaining)
	w.now = state.At
	return ctx.Err()
}

// tell says what is waited for, if that is news.
func (w *watch) tell(doing string, going []string) {
	text := fmt.Sprintf("%s: %s", doing, textfmt.Some(going, 3))
	if len(going) == 0 {
		text = fmt.Sprintf("all is calm, and must stay so for %s", w.Settle)
	}
	if text != w.said {
		w.said = text
		w.Say(text)
	}
}
