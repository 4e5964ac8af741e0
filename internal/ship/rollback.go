package ship

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
)

// maxReplans is how often a pass plans again because the cluster has changed under its plan.
const maxReplans = 5

// errReplan says that some parts have not been reverted, and are worth another try.
var errReplan = errors.New("the rollback must be planned again")

// rollback reverts a change that has gone wrong, with nobody there to confirm it. It makes two passes.
// The first restores service, with the parts that need only a dry run. The second rehearses the rest.
type rollback struct {
	*watch
	// causes has the errors that set the rollback off. It is empty if a write of the change failed.
	causes []report.Finding
	// jobsRun has the Jobs of the change that have run. The old version may not work with what they did.
	jobsRun []kube.Ref
	// effects has the effects of the change that have not wholly been reverted.
	effects []undo.Effect
	// reversal is the latest comparison of those effects with the cluster.
	reversal undo.Reversal
	reverted sets.Set[partID]
	// skipped has the parts that are to be left in place.
	skipped map[partID]objection
	// requests has all that the rollback has sent.
	requests []change.Request
	// caveats says what is not quite as before, though nothing is lost.
	caveats []string

	// lasting has what Helm's change leaves besides its own objects: hooks that have run, and StatefulSets' claims.
	lasting []report.Leftover
	// helmErr is set if Helm could not go back, so that its history may not say what is in the cluster.
	helmErr error
}

type partID struct {
	target  plan.Target
	section plan.Section
}

func idOf(part undo.Part) partID { return partID{part.Target, part.Section} }

// objection is a reason not to revert a part. The zero value means that there is none.
type objection struct {
	reason string
	// untilRecovered is set if the reason may pass once the cluster has recovered.
	untilRecovered bool
}

// batch is the parts that a pass has chosen to revert together.
type batch struct {
	parts []undo.Part
	steps []plan.Step
	// replanAfter is set if the server may accept further parts once these have been reverted.
	replanAfter bool
}

// rollBack reverts all of a change that can be reverted without loss or harm, and waits for the cluster to recover.
func (w *watch) rollBack(ctx context.Context, reason string, causes []report.Finding) error {
	reason = sentence(reason)
	switch {
	case w.Undoes != "":
		w.end(report.NeedsPerson, reason, "An undo is not rolled back. Run kubedry why to see what is wrong.")
		return nil
	case w.NoRollback:
		w.end(report.NeedsPerson, reason,
			"It is left as it is, as --no-rollback asks. Fix it, or revert it with: "+w.undoCommand())
		return nil
	}
	w.Reason = reason
	w.beginEvenIfUnrecorded(StepRollBack)
	w.Terminal.Say("rolling back. " + reason)
	effects, err := undo.Read(w.UndoFile())
	if err != nil {
		return err
	}
	r := &rollback{
		watch:    w,
		causes:   causes,
		jobsRun:  w.judge.JobsRun(),
		effects:  effects,
		reverted: sets.New[partID](),
		skipped:  map[partID]objection{},
	}
	if w.helm != nil {
		r.prepareForHelm()
	}
	if w.helm != nil && len(r.jobsRun) == 0 {
		r.helmErr = r.goBackThroughHelm(ctx)
	}
	if errors.Is(r.helmErr, helm.ErrLaterRelease) {
		w.end(report.NeedsPerson, reason, "It is not rolled back, because "+r.helmErr.Error()+".")
		return nil
	}
	unrecovered, err := r.makePasses(ctx)
	if err == nil {
		err = r.finish(ctx, unrecovered)
	}
	if err != nil {
		return fmt.Errorf("%s The rollback could not be finished: %w", reason, err)
	}
	return nil
}

// beginEvenIfUnrecorded records a step if it can. A full disk must not keep the cluster broken.
func (s *shipment) beginEvenIfUnrecorded(step string) {
	if err := s.begin(step); err != nil {
		s.Terminal.Say(err.Error())
	}
}

// makePasses reverts what it may, and returns what is still worse off than before the change.
func (r *rollback) makePasses(ctx context.Context) (unrecovered []string, err error) {
	if err := r.pass(ctx, r.chooseUrgent); err != nil {
		return nil, err
	}
	if len(r.jobsRun) > 0 {
		return nil, nil
	}
	if err := r.pass(ctx, r.chooseHarmless); err != nil {
		return nil, err
	}
	if !r.expectsRecovery() {
		return nil, nil
	}
	unrecovered, err = r.awaitRecovery(ctx)
	if err != nil || len(unrecovered) > 0 {
		return unrecovered, err
	}

	// Some objections pass with the recovery: the new pods may have been all that served until the old ones were back.
	skippedBefore, revertedBefore := len(r.skipped), len(r.reverted)
	maps.DeleteFunc(r.skipped, func(_ partID, o objection) bool { return o.untilRecovered })
	if len(r.skipped) == skippedBefore {
		return nil, nil
	}
	if err := r.pass(ctx, r.chooseHarmless); err != nil {
		return nil, err
	}
	if len(r.reverted) == revertedBefore {
		return nil, nil
	}
	return r.awaitRecovery(ctx)
}

// chooseFunc picks the parts to revert now. It returns errReplan if the cluster changed while it was choosing.
type chooseFunc func(ctx context.Context, pending []undo.Part) (batch, error)

// pass reverts the parts that choose picks. If the server refuses one, the pass goes on with the others.
func (r *rollback) pass(ctx context.Context, choose chooseFunc) error {
	for replans := 0; replans < maxReplans; {
		reversal, err := undo.Reverse(ctx, r.cluster.client, r.effects)
		if err != nil {
			return err
		}
		r.reversal = reversal
		skippedBefore := len(r.skipped)
		chosen, err := choose(ctx, r.pending())
		if err == nil {
			err = r.revert(ctx, chosen)
		}
		if !errors.Is(err, errReplan) {
			return err
		}
		if len(r.skipped) == skippedBefore { // skipping a part is progress, and does not count
			replans++
		}
	}
	return nil
}

// pending returns the parts that have been neither reverted nor skipped.
func (r *rollback) pending() []undo.Part {
	return kube.Filter(r.reversal.Parts, func(part undo.Part) bool {
		_, skipped := r.skipped[idOf(part)]
		return !skipped && !r.reverted.Has(idOf(part))
	})
}

// revert writes a batch, and notes which of its parts were reverted, and which the server refused.
func (r *rollback) revert(ctx context.Context, chosen batch) error {
	results := stepResults{}
	var writeErr error
	var record change.Record
	if len(chosen.steps) > 0 {
		run, err := r.start(ctx, revertPlan("", chosen.steps), results)
		if err != nil {
			return err
		}
		writeErr = run.Wait()
		record = run.Record()
		r.requests = append(r.requests, record.Requests()...)
		r.RolledBack = change.NewRecord(change.UndoIntent(), r.requests...).Changes()
	}

	stale := errors.Is(writeErr, plan.ErrStale)
	for _, group := range undo.ByObject(chosen.parts) {
		allWritten, anyRefused := results.forTarget(group[0].Target, chosen.steps)
		if allWritten {
			r.noteReverted(group)
		} else if anyRefused && !stale {
			r.skip(objection{reason: refusalReason(record.Failure)}, group...)
		}
	}
	switch {
	case writeErr == nil && !chosen.replanAfter:
		return nil
	case writeErr == nil, stale, plan.IsRefusal(writeErr):
		return errReplan
	}
	return errors.New(record.Failure) // unlike writeErr, it has the values of Secrets masked
}

// stepResults is a plan.Journal that remembers, for each step that was answered, whether the server accepted it.
type stepResults map[int]bool

func (stepResults) Sending(int) error { return nil }

func (results stepResults) Sent(step int, edit *plan.Edit) error {
	results[step] = edit != nil
	return nil
}

// forTarget reports whether the server accepted all of the steps on a target, and whether it refused any.
func (results stepResults) forTarget(target plan.Target, steps []plan.Step) (allWritten, anyRefused bool) {
	allWritten = true
	for i, step := range steps {
		accepted, answered := results[i]
		if step.Target == target && !accepted {
			allWritten = false
			anyRefused = anyRefused || answered
		}
	}
	return allWritten, anyRefused
}

// noteReverted records that those parts of one object have been reverted.
func (r *rollback) noteReverted(group []undo.Part) {
	for _, part := range group {
		r.reverted.Insert(idOf(part))
		r.Losses = append(r.Losses, part.Losses...)
		r.caveats = append(r.caveats, part.Caveats...)
	}
	target := group[0].Target
	hasMoreParts := slices.ContainsFunc(r.reversal.Parts, func(part undo.Part) bool {
		return part.Target == target && !r.reverted.Has(idOf(part))
	})
	if !hasMoreParts && !r.hasConflict(target.Object) {
		r.effects = slices.DeleteFunc(r.effects, func(e undo.Effect) bool { return e.Target == target })
	}
}

// skip leaves those parts in place, for that reason.
func (r *rollback) skip(why objection, parts ...undo.Part) {
	for _, part := range parts {
		r.skipped[idOf(part)] = why
	}
}

func (r *rollback) hasConflict(object kube.Ref) bool {
	return slices.ContainsFunc(r.reversal.Conflicts, func(c undo.Conflict) bool { return c.Object == object })
}
