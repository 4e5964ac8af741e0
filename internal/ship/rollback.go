package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/diagnose"
	"github.com/kubedry/kubedry/internal/observe"
	"github.com/kubedry/kubedry/internal/plan"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/undo"
	"github.com/kubedry/kubedry/internal/wake"
)

// longestRecovery is a Deployment's default progress deadline.
const longestRecovery = diagnose.DefaultDeadline

// rollBack takes back as much of a change as may be done unaided, and sees that the cluster recovers.
func (w *watch) rollBack(ctx context.Context, reason string, faults []report.Finding) error {
	reason = sentence(reason)
	undoIt := "kubedry undo " + w.ID
	switch {
	case w.Undoes != "":
		w.end(report.NeedsPerson, reason, "An undo is not rolled back by itself. See what is wrong with kubedry why.")
		return nil
	case w.NoRollback:
		w.end(report.NeedsPerson, reason, "It is left as it is, as --no-rollback asks. Mend it, or take it back with: "+undoIt)
		return nil
	}
	w.Reason = reason
	if err := w.begin("roll-back"); err != nil {
		w.Say(err.Error()) // a full disk must not keep the cluster broken
	}
	w.Say("rolling back. " + reason)
	effects, err := undo.Read(w.UndoFile())
	if err != nil {
		return err
	}
	reversal, err := undo.Reverse(ctx, w.cluster.client, effects)
	if err != nil {
		return fmt.Errorf("%s It could not be rolled back: %w", reason, err)
	}
	steps, held, halted := w.unaided(reversal, faults)

	run, err := plan.Start(ctx, plan.Plan{Verb: change.Undo, Steps: steps, Tidy: true}, w.stage)
	if err != nil {
		return err
	}
	failure := run.Wait()
	w.RolledBack, w.Losses = run.Record().Changes(), append(w.Losses, reversal.Losses...)
	switch {
	case failure != nil && !plan.IsRefusal(failure) && !errors.Is(failure, plan.ErrStale):
		return fmt.Errorf("%s It could not be rolled back: %s", reason, run.Record().Failure)
	case failure != nil:
		held = append(held, "The rollback failed: "+run.Record().Failure)
	case !halted:
		unwell, err := w.verify(ctx)
		if err != nil {
			return fmt.Errorf("%s It was rolled back, and the recovery could not be seen: %w", reason, err)
		} else if len(unwell) > 0 {
			held = append(held, "The cluster has not recovered: "+report.Some(unwell, 3)+". kubedry why says why.")
		}
	}
	if len(held) > 0 {
		w.end(report.NeedsPerson, reason, strings.Join(held, "\n")+"\nTo take back what is left of the change: "+undoIt)
	} else {
		w.end(report.RolledBack, reason, "The change has been taken back, and the cluster has recovered.")
	}
	return nil
}

// unaided returns the steps that need nobody's word, and says why the rest are held back. If the rollback
// as a whole is halted, it still stops storms: their pods never ran, so nothing can have come to depend on them.
func (w *watch) unaided(r undo.Reversal, faults []report.Finding) (steps []plan.Step, held []string, halted bool) {
	for _, job := range w.live.JobsRun() {
		held = append(held, fmt.Sprintf("It is not rolled back, because %s has run, and the old version may not work with what that did. Check that first, or mend the new version.", job))
	}
	for _, conflict := range r.Conflicts {
		held = append(held, "It is not rolled back, because "+conflict+".")
	}
	halted = len(held) > 0
	state, kept := w.stage.Observer.State(), sets.New[plan.Target]()
	for _, s := range r.Steps {
		if what := endangered(s, state); what != "" && !halted && !kept.Has(s.Target) {
			held = append(held, fmt.Sprintf("%s is left as it is: %s.", s.Object, what))
			kept.Insert(s.Target)
		} else if storms := slices.ContainsFunc(faults, func(f report.Finding) bool { return f.Code == report.PodStorm && f.Object == s.Object }); what == "" &&
			!kept.Has(s.Target) && (!halted || storms) {
			steps = append(steps, s)
		}
	}
	return steps, held, halted
}

// endangered says why a step could cost data, if it could.
func endangered(s plan.Step, state *observe.State) string {
	switch {
	case s.Action() == report.Deleted && s.Is("PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"):
		return "deleting it could lose data, so that needs a person's word"
	case s.Action() == report.Created && s.Is("PersistentVolumeClaim"):
		return "it could come back empty, so that needs a person's word"
	case s.Action() == report.Created:
		return ""
	}
	// A StatefulSet may be set to delete the claims of the pods that it gives up.
	var retention appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy
	if w := state.Workload(s.Object); w != nil && s.Is("StatefulSet") {
		retention = ptr.Deref(w.Source.(*appsv1.StatefulSet).Spec.PersistentVolumeClaimRetentionPolicy, retention)
	}
	shrinks := slices.Contains(s.Fields(), "spec.replicas") && replicas(s.After) < replicas(s.Before)
	if shrinks && retention.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType ||
		s.Action() == report.Deleted && slices.ContainsFunc(state.Claims, func(claim *corev1.PersistentVolumeClaim) bool {
			return slices.ContainsFunc(claim.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == s.Before.GetUID() && o.Kind != "Pod" })
		}) {
		return "taking it back would delete volume claims, so that needs a person's word"
	}
	return ""
}

func replicas(o *unstructured.Unstructured) int64 {
	n, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
	return n
}

// verify waits until what the change reached is as well as before, and stays so. It returns what is not.
func (w *watch) verify(ctx context.Context) ([]string, error) {
	if err := w.begin("verify"); err != nil {
		w.Say(err.Error())
	}
	var began, calm time.Time
	for {
		if err := w.look(ctx); err != nil {
			return nil, err
		}
		unwell := w.live.Unrecovered()
		if began = cmp.Or(began, w.now); calm.IsZero() || len(unwell) > 0 || w.cluster.silent.Load() {
			calm = w.now
		}
		if w.now.Sub(calm) >= w.Settle || len(unwell) > 0 && w.now.Sub(began) >= min(w.Limit, longestRecovery) {
			return unwell, nil
		}
		w.tell("recovering", unwell)
		if err := wake.After(ctx, lookPause); err != nil {
			return nil, err
		}
	}
}
