package ship

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
)

// mostAttempts is how often a rollback plans again because the cluster has changed under its plan.
const mostAttempts = 5

// rollback takes back a change that has gone wrong, with nobody to confirm it. It goes in two passes.
// The first restores service, with the parts that need only a dry run. The second rehearses the rest.
type rollback struct {
	*watch
	// faults has the errors that set it off, and jobsRun the Jobs of the change that have run.
	faults  []report.Finding
	jobsRun []kube.Ref
	// effects has those of the change that have not wholly gone back, and reversal is the latest look at them.
	effects  []undo.Effect
	reversal undo.Reversal
	// done has the parts that have gone back, and held those that are to be left.
	done sets.Set[partID]
	held map[partID]hold
	// requests has all that it has sent, and caveats what is not quite as before, though nothing is lost.
	requests []change.Request
	caveats  []string
}

type partID struct {
	target  plan.Target
	section plan.Section
}

func idOf(part undo.Part) partID { return partID{part.Target, part.Section} }

// hold is why a part is left.
type hold struct {
	reason string
	// untilRecovered is set if the reason may pass once the cluster has recovered.
	untilRecovered bool
}

// rollBack takes back all of a change that can go back without loss or harm, and sees that the cluster recovers.
func (w *watch) rollBack(ctx context.Context, reason string, faults []report.Finding) error {
	reason = sentence(reason)
	switch {
	case w.Undoes != "":
		w.end(report.NeedsPerson, reason, "An undo is not rolled back by itself. See what is wrong with kubedry why.")
		return nil
	case w.NoRollback:
		w.end(report.NeedsPerson, reason, "It is left as it is, as --no-rollback asks. Mend it, or take it back with: kubedry undo "+w.ID)
		return nil
	}
	w.Reason = reason
	w.beginAnyway("roll-back")
	w.Say("rolling back. " + reason)
	effects, err := undo.Read(w.UndoFile())
	if err != nil {
		return err
	}
	r := &rollback{watch: w, faults: faults, jobsRun: w.live.JobsRun(), effects: effects, done: sets.New[partID](), held: map[partID]hold{}}
	unwell, err := r.run(ctx)
	if err == nil {
		err = r.conclude(ctx, unwell)
	}
	if err != nil {
		return fmt.Errorf("%s The rollback could not be finished: %w", reason, err)
	}
	return nil
}

// beginAnyway records a step if it can. A full disk must not keep the cluster broken.
func (w *watch) beginAnyway(step string) {
	if err := w.begin(step); err != nil {
		w.Say(err.Error())
	}
}

// run makes the passes, and returns what is still worse off than before the change.
func (r *rollback) run(ctx context.Context) (unwell []string, err error) {
	if err := r.pass(ctx, r.chooseUrgent); err != nil || len(r.jobsRun) > 0 {
		return nil, err
	}
	if err := r.pass(ctx, r.chooseHarmless); err != nil || !r.expectsRecovery() {
		return nil, err
	}
	if unwell, err = r.awaitRecovery(ctx); err != nil || len(unwell) > 0 {
		return unwell, err
	}

	// The new pods may have been all that was serving, until the old ones were back.
	held, done := len(r.held), len(r.done)
	maps.DeleteFunc(r.held, func(_ partID, h hold) bool { return h.untilRecovered })
	if len(r.held) == held {
		return nil, nil
	}
	if err := r.pass(ctx, r.chooseHarmless); err != nil || len(r.done) == done {
		return nil, err
	}
	return r.awaitRecovery(ctx)
}

// chooser picks from parts those to write now. It returns errPlanAgain if the cluster changed while it was choosing.
type chooser func(ctx context.Context, parts []undo.Part) (admission, error)

// pass writes the parts that choose picks. If one is refused, it goes on with the others.
func (r *rollback) pass(ctx context.Context, choose chooser) (err error) {
	for attempt := 0; attempt < mostAttempts; {
		if r.reversal, err = undo.Reverse(ctx, r.cluster.client, r.effects); err != nil {
			return err
		}
		held := len(r.held)
		chosen, err := choose(ctx, r.pending())
		if err == nil {
			err = r.write(ctx, chosen)
		}
		if !errors.Is(err, errPlanAgain) {
			return err
		}
		if len(r.held) == held {
			attempt++
		}
	}
	return nil
}

// pending returns the parts that have neither gone back nor been held.
func (r *rollback) pending() []undo.Part {
	return slices.DeleteFunc(slices.Clone(r.reversal.Parts), func(part undo.Part) bool {
		_, held := r.held[idOf(part)]
		return held || r.done.Has(idOf(part))
	})
}

// errPlanAgain says that some parts have not been written, and are worth another try.
var errPlanAgain = errors.New("the rollback must be planned again")

// answers is a plan.Journal that remembers, of each step, whether the server took it.
type answers map[int]bool

func (answers) Sending(int) error { return nil }

func (a answers) Sent(step int, edit *plan.Edit) error {
	a[step] = edit != nil
	return nil
}

func (r *rollback) write(ctx context.Context, chosen admission) error {
	taken := answers{}
	var failure error
	var record change.Record
	if len(chosen.steps) > 0 {
		stage := r.stage
		stage.Journal = taken
		run, err := plan.Start(ctx, plan.Plan{Intent: change.UndoIntent(), Steps: chosen.steps, Tidy: true}, stage)
		if err != nil {
			return err
		}
		failure, record = run.Wait(), run.Record()
		r.requests = append(r.requests, record.Requests()...)
		r.RolledBack = change.NewRecord(change.UndoIntent(), r.requests...).Changes()
	}

	stale := errors.Is(failure, plan.ErrStale)
	for _, group := range undo.ByObject(chosen.parts) {
		switch written, refused := taken.about(group[0].Target, chosen.steps); {
		case written:
			r.noteDone(group)
		case refused && !stale:
			r.hold(group, hold{reason: "the server refuses to take it back: " + record.Failure})
		}
	}
	switch {
	case failure == nil && !chosen.thenAgain:
		return nil
	case failure == nil, stale, plan.IsRefusal(failure):
		return errPlanAgain
	}
	return errors.New(record.Failure)
}

// about reports whether the server took all of the steps on a target, and whether it refused one.
func (a answers) about(target plan.Target, steps []plan.Step) (written, refused bool) {
	written = true
	for i, step := range steps {
		if step.Target == target {
			taken, answered := a[i]
			written, refused = written && taken, refused || answered && !taken
		}
	}
	return written, refused
}

// noteDone records that those parts of one object have gone back.
func (r *rollback) noteDone(group []undo.Part) {
	for _, part := range group {
		r.done.Insert(idOf(part))
		r.Losses, r.caveats = append(r.Losses, part.Losses...), append(r.caveats, part.Caveats...)
	}
	target := group[0].Target
	remains := slices.ContainsFunc(r.reversal.Parts, func(part undo.Part) bool { return part.Target == target && !r.done.Has(idOf(part)) })
	if !remains && !r.hasConflict(target.Object) {
		r.effects = slices.DeleteFunc(r.effects, func(e undo.Effect) bool { return e.Target == target })
	}
}

func (r *rollback) hold(parts []undo.Part, h hold) {
	for _, part := range parts {
		r.held[idOf(part)] = h
	}
}

func (r *rollback) hasConflict(object kube.Ref) bool {
	return slices.ContainsFunc(r.reversal.Conflicts, func(c undo.Conflict) bool { return c.Object == object })
}
