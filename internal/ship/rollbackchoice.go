package ship

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// chooseUrgent picks the parts that restore service or stop a storm, and need no rehearsal.
// One that the server refuses is not held: what refuses it may go in the second pass.
func (r *rollback) chooseUrgent(ctx context.Context, parts []undo.Part) (admission, error) {
	urgent := slices.DeleteFunc(slices.Clone(parts), func(part undo.Part) bool {
		// A storm's pods never ran, so stopping one is safe even after a Job has.
		return !r.stopsStorm(part, parts) && (len(r.jobsRun) > 0 || !r.isRoutine(part, parts))
	})
	return r.cluster.admit(ctx, urgent)
}

// isRoutine reports whether part, one of all, can neither lose anything nor harm anyone else.
func (r *rollback) isRoutine(part undo.Part, all []undo.Part) bool {
	// A StatefulSet would make an empty claim in the place of one that is to come back with its data.
	awaitsClaim := part.Is(kube.KindStatefulSet) && part.Section != plan.Template && slices.ContainsFunc(all, func(other undo.Part) bool {
		return other.Is(kube.KindPersistentVolumeClaim) && other.Action() == report.Created
	})
	hasNewUsers := part.Action() == report.Updated && len(r.newUsers(part.Object, all)) > 0
	return part.Risk() == plan.Routine && !awaitsClaim && !hasNewUsers
}

// stopsStorm reports whether part, one of all, is to go back at once because pods are piling up, which cannot wait for a rehearsal.
func (r *rollback) stopsStorm(part undo.Part, all []undo.Part) bool {
	for _, f := range r.faults {
		if f.Code != report.PodStorm {
			continue
		}
		if f.Object == part.Object {
			return part.Risk() < plan.MayDestroy || r.holdsNoData(part)
		}
		// If the change did not write the workload, the cause is in something else that it wrote.
		written := slices.ContainsFunc(all, func(other undo.Part) bool { return other.Object == f.Object })
		if !written && len(r.jobsRun) == 0 && part.Risk() == plan.MayDisrupt && !part.Is(kube.KindPersistentVolumeClaim, kube.KindPersistentVolume) {
			return true
		}
	}
	return false
}

// holdsNoData reports whether part deletes or scales down a workload whose claims do not go with it.
func (r *rollback) holdsNoData(part undo.Part) bool {
	state := r.stage.Observer.State()
	workload := state.Workload(part.Object)
	if workload == nil || part.Action() == report.Updated && part.Section != plan.Replicas {
		return false
	}
	if set, ok := workload.Source.(*appsv1.StatefulSet); ok && deletesClaims(set) {
		return false
	}
	isWorkload := func(owner metav1.OwnerReference) bool { return owner.UID == workload.Source.GetUID() }
	return !slices.ContainsFunc(state.PVCs, func(claim *corev1.PersistentVolumeClaim) bool {
		return slices.ContainsFunc(claim.OwnerReferences, isWorkload)
	})
}

func deletesClaims(set *appsv1.StatefulSet) bool {
	const deletes = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	policy := set.Spec.PersistentVolumeClaimRetentionPolicy
	return len(set.Spec.VolumeClaimTemplates) > 0 && policy != nil && (policy.WhenScaled == deletes || policy.WhenDeleted == deletes)
}

// chooseHarmless picks the parts that the server admits and in which a rehearsal finds no harm. It holds all the others.
func (r *rollback) chooseHarmless(ctx context.Context, parts []undo.Part) (admission, error) {
	for _, part := range parts {
		if reason := whyConfirm(part); reason != "" {
			r.hold([]undo.Part{part}, hold{reason: reason + ", so that needs a person's word"})
		}
	}
	admitted, err := r.cluster.admit(ctx, r.pending())
	if err != nil {
		return admission{}, err
	}
	chosen, err := r.rehearseParts(ctx, admitted)
	if err != nil {
		return admission{}, err
	}
	// A policy that is about to be deleted may be what refuses a part.
	deletesPolicy := slices.ContainsFunc(chosen.parts, func(part undo.Part) bool { return part.Action() == report.Deleted && part.IsPolicy() })
	chosen.thenAgain = deletesPolicy && len(admitted.refused) > 0
	for _, refused := range admitted.refused {
		if !chosen.thenAgain {
			r.hold([]undo.Part{refused.Part}, hold{reason: refused.reason(), untilRecovered: true}) // a webhook may be down
		}
	}
	return chosen, nil
}

// whyConfirm says why a part goes back only if a person confirms it. It is empty for most.
// No rehearsal can vouch for these: data can be written, or an object put into a namespace, at any moment after it.
func whyConfirm(part undo.Part) string {
	switch {
	case part.Deletes() && part.Is(kube.KindPersistentVolumeClaim, kube.KindPersistentVolume, kube.KindNamespace, kube.KindCustomResourceDefinition):
		return "deleting it could lose data"
	case part.Is(kube.KindPersistentVolumeClaim) && len(part.Losses) > 0:
		return "it would come back empty"
	}
	return ""
}

// rehearseParts returns those of the admitted parts that can go back together without harm, and holds the others.
func (r *rollback) rehearseParts(ctx context.Context, admitted admission) (admission, error) {
	if len(admitted.parts) == 0 {
		return admission{}, nil
	}
	r.Say("rehearsing the rollback of " + textfmt.Some(slices.Compact(textfmt.Each(admitted.parts, nameOfPart)), 3))
	namespaces := namespacesOf(admitted.steps)
	copied, objects, err := r.read(ctx, namespaces)
	if err != nil {
		return admission{}, err
	}
	j := &judge{rollback: r, copied: copied, objects: objects}
	harmless, err := largestHarmless(ctx, admitted.parts, j.harmOf, r.hold)
	if err != nil || len(harmless) == 0 {
		return admission{}, err
	}
	chosen, err := r.cluster.admit(ctx, harmless)
	if err != nil {
		return admission{}, err
	}
	if len(chosen.refused) > 0 { // the rest was not judged without them
		r.hold([]undo.Part{chosen.refused[0].Part}, hold{reason: chosen.refused[0].reason()})
		return admission{}, errPlanAgain
	}
	judged := plan.Plan{Steps: chosen.steps}
	news, _, err := r.newStakes(ctx, judged, judged.Stakes(objects))
	if err == nil && len(news) > 0 {
		err = errPlanAgain
	}
	return chosen, err
}

func nameOfPart(part undo.Part) string { return part.Object.String() }

// largestHarmless returns parts, less those that harmOf objects to, for which it calls leave.
// It tries them all together, and then by halves. Earlier parts are preferred to later ones.
func largestHarmless[P any](
	ctx context.Context, parts []P, harmOf func(context.Context, []P) (hold, error), leave func([]P, hold),
) ([]P, error) {
	var kept []P
	for untried := [][]P{parts}; len(untried) > 0; {
		next := untried[0]
		untried = untried[1:]
		with := slices.Concat(kept, next)
		harm, err := harmOf(ctx, with)
		switch half := len(next) / 2; {
		case err != nil:
			return nil, err
		case harm.reason == "":
			kept = with
		case half == 0:
			leave(next, harm)
		default:
			untried = slices.Insert(untried, 0, next[:half], next[half:])
		}
	}
	return kept, nil
}
