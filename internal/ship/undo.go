package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/history"
	"github.com/kubedry/kubedry/internal/plan"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/undo"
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
	record, err := run(ctx, o, report.Shipment{Command: "undo " + past.ID, Undoes: past.ID}, func(ctx context.Context, s *shipment) (*draft, error) {
		if err := s.isAt(ctx, past.Where); err != nil {
			return nil, err
		}
		return s.draftUndo(ctx, effects)
	})
	if err == nil && (record.State == report.Shipped || record.State == report.Unsettled) {
		past.State, past.UndoneBy, past.Advice = report.Undone, record.ID, "It was taken back by change "+record.ID+"."
		if err := past.Save(); err != nil {
			o.Say(err.Error())
		}
	}
	return record, err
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

func (s *shipment) draftUndo(ctx context.Context, effects []undo.Effect) (*draft, error) {
	reversal, err := undo.Reverse(ctx, s.cluster.client, effects)
	if err != nil {
		return nil, err
	}
	if len(reversal.Conflicts) > 0 {
		return nil, stop{bulleted("It would overwrite later edits", reversal.Conflicts), "Undo the later changes first, or put things back by hand; kubedry history " + s.Undoes + " has the diff."}
	}
	s.Losses = reversal.Losses
	drafting, err := plan.NewDraft(s.cluster.config)
	if err != nil {
		return nil, err
	}
	var refusals []string
	for _, step := range reversal.Steps {
		if err := drafting.Add(ctx, step); errors.As(err, new(apierrors.APIStatus)) {
			refusals = append(refusals, fmt.Sprintf("%s: %s", step.Object, step.Clean(err.Error())))
		} else if err != nil {
			return nil, err
		}
	}
	if len(refusals) > 0 {
		return nil, stop{reason: bulleted("The dry run is refused", refusals)}
	}
	return &draft{Plan: plan.Plan{Verb: change.Undo, Command: s.Command, Steps: drafting.Steps(), Tidy: true}}, nil
}
