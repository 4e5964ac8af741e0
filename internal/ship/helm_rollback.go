package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/helm"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
)

// prepareForHelm notes what no rollback of Helm's change takes back. If the user has asked Helm for a rollback
// on failure, Jobs that have run do not hold the rollback up.
func (r *rollback) prepareForHelm() {
	state := r.observer.State()
	for _, hook := range r.helm.gate.Hooks() {
		// Helm may have deleted a hook before any poll saw it run.
		job := state.Workload(hook)
		mayHaveRun := hook.Is(kube.KindPod) || job == nil
		if mayHaveRun && !slices.Contains(r.jobsRun, hook) {
			r.jobsRun = append(r.jobsRun, hook)
		}
	}
	for _, job := range r.jobsRun {
		r.lasting = append(r.lasting, report.Leftover{Object: job, Reason: "it has run, and what it did stays done"})
	}
	r.lasting = append(r.lasting, claimsOfNewStatefulSets(r.effects, state.PVCs)...)
	if r.helm.command.RollsBackOnFailure() {
		r.jobsRun = nil
	}
}

// claimsOfNewStatefulSets returns the PersistentVolumeClaims that a change's new StatefulSets have made, and keep.
func claimsOfNewStatefulSets(effects []undo.Effect, claims []*corev1.PersistentVolumeClaim) []report.Leftover {
	var left []report.Leftover
	for _, e := range effects {
		set := &appsv1.StatefulSet{}
		if !e.Is(kube.KindStatefulSet) || e.Action() != report.Created ||
			runtime.DefaultUnstructuredConverter.FromUnstructured(e.After.Object, set) != nil || deletesClaims(set) {
			continue
		}
		for _, claim := range claims {
			_, isOfSet := plan.OrdinalOfClaim(set, claim)
			if isOfSet && !claim.CreationTimestamp.Before(&set.CreationTimestamp) {
				object := kube.KindPersistentVolumeClaim.Of(claim)
				left = append(left, report.Leftover{Object: object, Reason: holdsData})
			}
		}
	}
	return left
}

// goBackThroughHelm has Helm roll the release back, or uninstall it, so that its history says so.
//
// Helm may revert only the objects that a first pass would revert whole, or for an uninstall those that a rehearsal
// shows to be harmless. Its other writes are held, and the passes that follow deal with those objects part by part.
func (r *rollback) goBackThroughHelm(ctx context.Context) error {
	origin, err := undo.ReadOrigin(r.UndoFile())
	if err != nil {
		return err
	}
	history, err := origin.Release.ReadHistory(ctx, r.cluster.config)
	if err != nil {
		return err
	}
	way, err := origin.WayBack(history)
	if err != nil || way.Command == nil {
		return err
	}
	chosen, err := r.chooseForHelm(ctx, way)
	if err == nil && len(way.RecordSteps) > 0 {
		err = r.runToEnd(ctx, plan.Plan{Steps: way.RecordSteps})
	}
	if err != nil {
		return err
	}
	written, err := r.runWayBack(ctx, way, chosen)
	for _, group := range undo.ByObject(chosen) {
		if slices.Contains(written, group[0].Object) {
			r.noteReverted(group)
		}
	}
	if err != nil || way.Command.Uninstalls() {
		return err
	}
	return r.runToEnd(ctx, removeStuckPods(written))
}

// chooseForHelm returns the parts that Helm may revert.
func (r *rollback) chooseForHelm(ctx context.Context, way helm.WayBack) ([]undo.Part, error) {
	choose := r.chooseUrgent
	if way.Command.Uninstalls() {
		if err := r.pass(ctx, r.chooseUrgent); err != nil { // a storm cannot wait for the rehearsal
			return nil, err
		}
		choose = r.chooseHarmless
	}
	var err error
	if r.reversal, err = undo.Reverse(ctx, r.cluster.client, r.effects); err != nil {
		return nil, err
	}
	chosen, err := choose(ctx, r.pending())
	if err != nil && !errors.Is(err, errReplan) {
		return nil, err
	}
	var whole []undo.Part
	for _, group := range undo.ByObject(chosen.parts) {
		all := kube.Filter(r.reversal.Parts, func(part undo.Part) bool { return part.Target == group[0].Target })
		if len(group) == len(all) && !r.hasConflict(group[0].Object) && isForHelm(way, group[0]) {
			whole = append(whole, group...)
		}
	}
	return whole, nil
}

// isForHelm reports whether Helm's command reverts a part just as well as kubedry would.
// Only kubedry binds a retained volume again, or replaces an object.
func isForHelm(way helm.WayBack, part undo.Part) bool {
	isReplaced := part.Deletes() && part.Action() != report.Deleted
	isRestoredData := part.HoldsData() && part.Action() == report.Created
	return way.Writes(part.Action(), part.Object) && !isReplaced && !isRestoredData
}

// revertsOneOf reports whether a write of Helm does to its object what one of those parts does.
func revertsOneOf(parts []undo.Part, step plan.Step) bool {
	return slices.ContainsFunc(parts, func(part undo.Part) bool {
		return part.Object == step.Object && part.Action() == step.Action()
	})
}

// runWayBack runs the command that goes back, and lets it revert those parts. It returns the objects that it wrote.
func (r *rollback) runWayBack(ctx context.Context, way helm.WayBack, parts []undo.Part) ([]kube.Ref, error) {
	recorder, err := r.newRecorder()
	if err != nil {
		return nil, err
	}
	config := through(r.cluster.config, recorder)
	holder, err := helm.NewHolder(config, way, func(ctx context.Context, step plan.Step) bool {
		if chosen := revertsOneOf(parts, step); !chosen || step.Action() == report.Deleted {
			return chosen
		}
		// The old manifest may differ from what was in the cluster, and so do more than the parts say.
		var err error
		step.After, err = r.cluster.client.Admit(ctx, step)
		return err == nil && step.Risk() == plan.Routine
	})
	if err != nil {
		return nil, err
	}
	command := r.withConfirmedHooks(way)
	exit, err := r.runHelmForReal(ctx, command, through(config, holder))
	record := program.Command{Args: command.Args(), Undoes: true}.RecordOf(recorder, &exit)
	r.requests = append(r.requests, record.Requests()...)
	r.RolledBack = change.NewRecord(change.UndoIntent(), r.requests...).Changes()
	if err == nil && record.Failure != "" {
		err = errors.New(record.Failure)
	}
	var written []kube.Ref
	for _, c := range record.Changes() {
		written = append(written, c.Object)
	}
	return written, err
}

// withConfirmedHooks returns the command that goes back. It runs the chart's hooks only if the user has asked for
// Helm's rollback on failure. An uninstall's hooks clean up, so they do not run if data is to be kept.
func (r *rollback) withConfirmedHooks(way helm.WayBack) helm.Command {
	hooks := way.Command.Hooks(cmp.Or(way.To, way.History.Latest()))
	keepsData := len(r.lasting) > 0 || slices.ContainsFunc(r.pending(), undo.Part.HoldsData) || len(r.skipped) > 0
	mayDeleteData := way.Command.Uninstalls() && keepsData
	if len(hooks) == 0 || r.helm.command.RollsBackOnFailure() && !mayDeleteData {
		return *way.Command
	}
	r.caveats = append(r.caveats, fmt.Sprintf("These hooks were not run: %s.", strings.Join(hooks, ", ")))
	return way.Command.WithoutHooks()
}
