package ship

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/history"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Undo reverts an earlier change. It is a change of its own, and goes through the same steps, but is not rolled back.
type Undo struct {
	past    *history.Entry
	effects []undo.Effect
	// origin is nil unless Helm made the change.
	origin *helm.Origin
}

// NewUndo reads what an earlier change wrote. It needs no cluster.
// It returns nil if there is nothing to revert. A change that wrote nothing is then recorded as undone.
func NewUndo(past *history.Entry) (*Undo, error) {
	if past.State == report.Undone || past.State == report.RolledBack {
		return nil, nil
	}
	effects, err := undo.Read(past.UndoFile())
	if err != nil {
		return nil, err
	}
	origin, err := undo.ReadOrigin(past.UndoFile())
	if err != nil {
		return nil, err
	}
	if len(effects) > 0 || origin != nil && past.State != report.Stopped {
		return &Undo{past, effects, origin}, nil
	}
	beganToWrite := slices.ContainsFunc(past.Chain, func(l report.Link) bool { return l.Step == StepWrite })
	info, err := os.Stat(past.UndoFile())
	if beganToWrite && (err != nil || info.Size() == 0) {
		return nil, fmt.Errorf("%s is missing or empty, and the record alone does not hold what an undo needs",
			past.UndoFile())
	}
	past.State = report.Undone
	past.Reason = "It wrote nothing that could be taken back."
	past.Advice = ""
	return nil, past.Save()
}

// Ship makes the undo, and returns its own record. It notes the result in the earlier change's record too.
// It returns an error only if it could not run, and then nothing has been written.
func (u *Undo) Ship(ctx context.Context, o Options) (report.Shipment, error) {
	u.followLaterUndos(o.Store)
	s := &shipment{Options: o}
	record := report.Shipment{Command: "undo " + u.past.ID, Undoes: u.past.ID}
	record, err := s.run(ctx, record, func(ctx context.Context) (*draft, error) {
		if err := s.checkSameCluster(ctx, u.past.Where); err != nil {
			return nil, err
		}
		if u.origin != nil {
			return s.draftHelmUndo(ctx, u)
		}
		return s.draftUndo(ctx, u.effects)
	})
	if err != nil {
		return record, err
	}
	changed := noteUndo(&u.past.Shipment, record)
	if changed {
		if err := u.past.Save(); err != nil {
			o.Terminal.Say(err.Error())
		}
	}
	return record, nil
}

// noteUndo writes into the record of a change what came of its undo. It reports whether the record has changed.
func noteUndo(past *report.Shipment, result report.Shipment) bool {
	switch {
	case len(result.Left) > 0 && result.Outcome != nil:
		past.Advice = fmt.Sprintf("Change %s undid a part of it, and names what is left.", result.ID)
		return true
	case result.State != report.Shipped && result.State != report.Unsettled:
		return false
	case hasLoss(*past) || hasLoss(result):
		past.Advice = fmt.Sprintf("Change %s undid it, but not everything could come back.", result.ID)
	default:
		past.Advice = fmt.Sprintf("It was taken back by change %s.", result.ID)
	}
	past.State = report.Undone
	past.UndoneBy = result.ID
	past.Left = nil
	return true
}

func hasLoss(s report.Shipment) bool {
	return len(s.Losses) > 0 || s.Outcome != nil && len(dataLosses(s.Outcome.Findings)) > 0
}

// followLaterUndos lets the effects recognize an object that a later change deleted, and whose undo created it again.
// A record that cannot be read tells nothing, and such an object then counts as someone else's.
func (u *Undo) followLaterUndos(store history.Store) {
	records, _ := store.All()
	for _, record := range records {
		if record.Undoes == "" || record.Undoes == u.past.ID || record.Started.Before(u.past.Started) {
			continue
		}
		laterChange, _ := effectsOf(store, record.Undoes)
		itsUndo, _ := effectsOf(store, record.ID)
		undo.FollowRecreations(u.effects, laterChange, itsUndo)
	}
}

func effectsOf(store history.Store, id string) ([]undo.Effect, error) {
	entry, err := store.Open(id)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return undo.Read(entry.UndoFile())
}

// checkSameCluster returns an error unless the target is the cluster in which a change was made.
// It compares the server as well as the UID, since a lab has the UIDs of the cluster that it is a copy of.
func (s *shipment) checkSameCluster(ctx context.Context, where report.Where) error {
	if s.Target.Server != where.Server {
		return fmt.Errorf("the change was made at %s, and context %s leads to %s",
			where.Server, s.Target.Context, s.Target.Server)
	}
	_, uid, err := s.cluster.fingerprint(ctx, where.Namespace)
	if err != nil || uid == where.UID {
		return err
	}
	return fmt.Errorf("this is not the cluster in which the change was made: the UID of its namespace %s is %s, not %s",
		where.Namespace, cmp.Or(uid, "unreadable"), where.UID)
}

// draftUndo plans to revert all that the server would accept. What the server refuses is left, and the plan says so.
func (s *shipment) draftUndo(ctx context.Context, effects []undo.Effect) (*draft, error) {
	checked, err := s.checkReversal(ctx, effects, func(undo.Part) bool { return false })
	if err != nil {
		return nil, err
	}
	if len(checked.refused) > 0 && len(checked.steps) == 0 {
		refusals := textfmt.Each(checked.refused, func(refused refusedPart) string {
			return fmt.Sprintf("%s: %s", refused.Object, refused.message)
		})
		return nil, stopError{reason: bulleted("The dry run is refused", slices.Compact(refusals))}
	}
	return &draft{Plan: revertPlan(s.Command, checked.steps)}, nil
}

// checkReversal returns the parts that revert effects, after their dry runs. It records what is lost, and what is left:
// the parts that the server refuses, and those that keepsData is true of.
func (s *shipment) checkReversal(
	ctx context.Context, effects []undo.Effect, keepsData func(undo.Part) bool,
) (checkedParts, error) {
	reversal, err := undo.Reverse(ctx, s.cluster.client, effects)
	if err != nil {
		return checkedParts{}, err
	}
	if len(reversal.Conflicts) > 0 {
		return checkedParts{}, stopError{
			reason: bulleted("It would overwrite later edits", textfmt.Each(reversal.Conflicts, undo.Conflict.String)),
			advice: "Undo the later changes first, or put things back by hand; " +
				"kubedry history " + s.Undoes + " has the diff.",
		}
	}
	for _, part := range kube.Filter(reversal.Parts, keepsData) {
		s.Left = append(s.Left, leftover(part, holdsData))
	}
	checked, err := s.cluster.dryRunParts(ctx, slices.DeleteFunc(reversal.Parts, keepsData))
	if err != nil {
		return checkedParts{}, err
	}
	for _, refused := range checked.refused {
		s.Left = append(s.Left, leftover(refused.Part, refusalReason(refused.message)))
	}
	s.Losses = slices.Concat(reversal.Losses, textfmt.Each(s.Left, describeLeftover))
	for _, part := range checked.accepted {
		s.Losses = slices.Concat(s.Losses, part.Losses, part.Caveats)
	}
	return checked, nil
}
