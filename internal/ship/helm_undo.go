package ship

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// helmUndo is the part of an undo that Helm makes.
type helmUndo struct {
	way helm.WayBack
	// byHelm has the parts that Helm may revert, and all has those and kubedry's own.
	byHelm, all []undo.Part
}

// objects returns the objects that the undo reverts.
func (u *helmUndo) objects() []kube.Ref {
	var objects []kube.Ref
	for _, part := range u.all {
		objects = append(objects, part.Object)
	}
	return objects
}

// holding returns a config that keeps from the cluster the writes which are not Helm's to make.
// If u is nil the change is no undo, and nothing is held.
func (u *helmUndo) holding(config *rest.Config) (*rest.Config, error) {
	if u == nil {
		return config, nil
	}
	holder, err := helm.NewHolder(config, u.way, func(_ context.Context, step plan.Step) bool {
		return revertsOneOf(u.byHelm, step)
	})
	return through(config, holder), err
}

// draftHelmUndo plans to go back through Helm. kubedry itself reverts what Helm cannot, and nobody deletes data.
func (s *shipment) draftHelmUndo(ctx context.Context, u *Undo) (*draft, error) {
	history, err := u.origin.Release.ReadHistory(ctx, s.cluster.config)
	if err != nil {
		return nil, err
	}
	way, err := u.origin.WayBack(history)
	if errors.Is(err, helm.ErrLaterRelease) {
		return nil, stopError{sentence(err.Error()), "Undo the later changes first, or ship a helm rollback."}
	} else if err != nil {
		return nil, stopError{reason: sentence(err.Error())}
	}
	effects := u.effects
	if way.Command == nil && len(u.past.Left) > 0 { // Helm's manifest has had the last word on the rest
		effects = kube.Filter(effects, func(e undo.Effect) bool {
			return slices.ContainsFunc(u.past.Left, func(l report.Leftover) bool { return l.Object == e.Object })
		})
	}
	deletesData := func(part undo.Part) bool { return part.HoldsData() && part.Deletes() }
	checked, err := s.checkReversal(ctx, effects, deletesData)
	if err != nil {
		return nil, err
	}
	if way.Command == nil {
		if len(checked.steps)+len(way.RecordSteps) == 0 && len(s.Left) > 0 {
			left := textfmt.Each(s.Left, describeLeftover)
			return nil, stopError{bulleted("The release is back, and no undo takes back the rest", left), deleteByHand}
		}
		return &draft{Plan: revertPlan(s.Command, slices.Concat(checked.steps, way.RecordSteps))}, nil
	}
	return s.draftWayBack(ctx, u, history, way, checked)
}

func (s *shipment) draftWayBack(
	ctx context.Context, u *Undo, history helm.History, way helm.WayBack, checked checkedParts,
) (*draft, error) {
	back := &helmUndo{way: way, all: checked.accepted}
	var own []undo.Part
	for _, part := range checked.accepted {
		isPartlyLeft := slices.ContainsFunc(s.Left, func(l report.Leftover) bool { return l.Object == part.Object })
		if isForHelm(way, part) && !isPartlyLeft {
			back.byHelm = append(back.byHelm, part)
		} else {
			own = append(own, part)
		}
	}
	ownSteps, err := undo.Steps(own)
	if err != nil {
		return nil, err
	}
	h := &helmDraft{command: *way.Command, before: history, back: back}
	h.ownSteps = slices.Concat(ownSteps, way.RecordSteps) // the records may need a namespace that comes back
	if h.command.Uninstalls() && len(s.Left) > 0 {
		s.withoutCleanUp(h)
	}
	s.Notes = append(s.Notes, "It runs "+h.command.Display(func(string) bool { return false })+".")
	if latest := history.Latest(); u.origin.Made.Is(latest) {
		for _, job := range latest.JobsRun() {
			s.Losses = append(s.Losses, fmt.Sprintf("Whatever the hook %s has done stays done.", job))
		}
	}
	d, err := s.draftHelm(ctx, h)
	claims := claimsOfNewStatefulSets(u.effects, snapshot.All[*corev1.PersistentVolumeClaim](h.copied.objects))
	s.Left = append(s.Left, claims...)
	s.Losses = append(s.Losses, textfmt.Each(claims, describeLeftover)...)
	return d, err
}

// withoutCleanUp keeps an uninstall from running the chart's hooks, which may delete the data that is to be left.
func (s *shipment) withoutCleanUp(h *helmDraft) {
	if hooks := h.command.Hooks(h.before.Latest()); len(hooks) > 0 {
		s.Notes = append(s.Notes, "These hooks are not run, since they may delete what is left: "+
			textfmt.Some(hooks, len(hooks))+".")
		h.command = h.command.WithoutHooks()
	}
}
