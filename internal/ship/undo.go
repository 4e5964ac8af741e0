package ship

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/history"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Undo takes back the change of an entry, as a change of its own that goes down the same chain.
// If that wrote nothing, or has been taken back, it needs no cluster, and returns the entry's own record.
func Undo(ctx context.Context, past *history.Entry, options func() (Options, error)) (report.Shipment, error) {
	if past.State == report.Undone || past.State == report.RolledBack {
		return past.Shipment, nil
	}
	effects, err := undo.Read(past.UndoFile())
	if err != nil {
		return past.Shipment, err
	}
	if len(effects) == 0 {
		begun := slices.ContainsFunc(past.Chain, func(l report.Link) bool { return l.Step == "write" })
		if info, err := os.Stat(past.UndoFile()); begun && (err != nil || info.Size() == 0) {
			return past.Shipment, fmt.Errorf("%s is missing or empty, and the record alone does not hold what an undo needs", past.UndoFile())
		}
		past.State, past.Reason, past.Advice = report.Undone, "It wrote nothing that could be taken back.", ""
		return past.Shipment, past.Save()
	}
	o, err := options()
	if err != nil {
		return past.Shipment, err
	}
	followLaterUndos(o.Store, past.Shipment, effects)
	record, err := run(ctx, o, report.Shipment{Command: "undo " + past.ID, Undoes: past.ID}, func(ctx context.Context, s *shipment) (*draft, error) {
		if err := s.isAt(ctx, past.Where); err != nil {
			return nil, err
		}
		return s.draftUndo(ctx, effects)
	})
	if err == nil && noteUndo(&past.Shipment, record) {
		if err := past.Save(); err != nil {
			o.Say(err.Error())
		}
	}
	return record, err
}

// noteUndo tells the record of a change what its undo has come to. It reports whether there was anything to tell.
func noteUndo(past *report.Shipment, undo report.Shipment) bool {
	switch {
	case len(undo.Left) > 0 && undo.Outcome != nil:
		past.Advice = fmt.Sprintf("Change %s undid a part of it, and names what is left.", undo.ID)
		return true
	case undo.State != report.Shipped && undo.State != report.Unsettled:
		return false
	case hasLoss(*past) || hasLoss(undo):
		past.Advice = fmt.Sprintf("Change %s undid it, but not everything could come back.", undo.ID)
	default:
		past.Advice = fmt.Sprintf("It was taken back by change %s.", undo.ID)
	}
	past.State, past.UndoneBy, past.Left = report.Undone, undo.ID, nil
	return true
}

func hasLoss(s report.Shipment) bool {
	return len(s.Losses) > 0 || s.Outcome != nil && len(dataLosses(s.Outcome.Findings)) > 0
}

// followLaterUndos lets effects know their objects again where a later change deleted them, and its undo created them anew.
// A record that cannot be read tells nothing, and its objects then count as someone else's.
func followLaterUndos(store history.Store, past report.Shipment, effects []undo.Effect) {
	all, _ := store.All()
	for _, s := range all {
		if s.Undoes == "" || s.Undoes == past.ID || s.Started.Before(past.Started) {
			continue
		}
		later, _ := effectsOf(store, s.Undoes)
		undone, _ := effectsOf(store, s.ID)
		undo.Follow(effects, later, undone)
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

// isAt compares the server as well as the UID, which a lab shares with the cluster that it is a copy of.
func (s *shipment) isAt(ctx context.Context, where report.Where) error {
	if s.Server != where.Server {
		return fmt.Errorf("the change was made at %s, and context %s leads to %s", where.Server, s.Context, s.Server)
	}
	_, uid, err := s.cluster.fingerprint(ctx, where.Namespace)
	if err == nil && uid != where.UID {
		return fmt.Errorf("this is not the cluster in which the change was made: the UID of its namespace %s is %s, not %s", where.Namespace, cmp.Or(uid, "unreadable"), where.UID)
	}
	return err
}

// draftUndo plans all that the server lets go back. What it refuses is left, and the plan says so.
func (s *shipment) draftUndo(ctx context.Context, effects []undo.Effect) (*draft, error) {
	reversal, err := undo.Reverse(ctx, s.cluster.client, effects)
	if err != nil {
		return nil, err
	}
	if len(reversal.Conflicts) > 0 {
		return nil, stop{
			bulleted("It would overwrite later edits", textfmt.Each(reversal.Conflicts, undo.Conflict.String)),
			"Undo the later changes first, or put things back by hand; kubedry history " + s.Undoes + " has the diff.",
		}
	}
	admitted, err := s.cluster.admit(ctx, reversal.Parts)
	if err != nil {
		return nil, err
	}
	var refusals []string
	for _, refused := range admitted.refused {
		s.Left = append(s.Left, leftover(refused.Part, refused.reason()))
		refusals = append(refusals, fmt.Sprintf("%s: %s", refused.Object, refused.message))
	}
	if len(refusals) > 0 && len(admitted.steps) == 0 {
		return nil, stop{reason: bulleted("The dry run is refused", slices.Compact(refusals))}
	}
	s.Losses = slices.Concat(reversal.Losses, textfmt.Each(s.Left, describeLeftover))
	for _, part := range admitted.parts {
		s.Losses = slices.Concat(s.Losses, part.Losses, part.Caveats)
	}
	return &draft{Plan: plan.Plan{Intent: change.UndoIntent(), Command: s.Command, Steps: admitted.steps, Tidy: true}}, nil
}
