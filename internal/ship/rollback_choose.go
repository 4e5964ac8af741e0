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
)

// chooseUrgent picks the parts that restore service or stop a pod storm, and need no rehearsal.
// It does not skip a part that the server refuses: what refuses it may be reverted in the second pass.
func (r *rollback) chooseUrgent(ctx context.Context, pending []undo.Part) (batch, error) {
	urgent := kube.Filter(pending, func(part undo.Part) bool {
		// A storm's pods never ran, so stopping a storm is safe even after a Job has run.
		return r.stopsStorm(part, pending) || len(r.jobsRun) == 0 && r.isRoutine(part, pending)
	})
	checked, err := r.cluster.dryRunParts(ctx, urgent)
	return batch{parts: checked.accepted, steps: checked.steps}, err
}

// isRoutine reports whether reverting part, which is one of all, can neither lose anything nor harm anyone else.
func (r *rollback) isRoutine(part undo.Part, all []undo.Part) bool {
	// A StatefulSet would make an empty claim in the place of one that is to come back with its data.
	claimComesBack := slices.ContainsFunc(all, func(other undo.Part) bool {
		return other.Is(kube.KindPersistentVolumeClaim) && other.Action() == report.Created
	})
	awaitsClaim := claimComesBack && part.Is(kube.KindStatefulSet) && part.Section != plan.Template
	hasNewUsers := part.Action() == report.Updated && len(r.newUsers(part.Object, all)) > 0
	return part.Risk() == plan.Routine && !awaitsClaim && !hasNewUsers
}

// stopsStorm reports whether part, which is one of all, must be reverted at once because pods are piling up.
// That cannot wait for a rehearsal.
func (r *rollback) stopsStorm(part undo.Part, all []undo.Part) bool {
	isVolume := part.Is(kube.KindPersistentVolumeClaim, kube.KindPersistentVolume)
	for _, f := range r.causes {
		if f.Code != report.PodStorm {
			continue
		}
		if f.Object == part.Object {
			return part.Risk() < plan.MayDestroy || r.removesOnlyPods(part)
		}
		// If the change did not write the workload, the cause is in something else that it wrote.
		wroteWorkload := slices.ContainsFunc(all, func(other undo.Part) bool { return other.Object == f.Object })
		if !wroteWorkload && len(r.jobsRun) == 0 && part.Risk() == plan.MayDisrupt && !isVolume {
			return true
		}
	}
	return false
}

// removesOnlyPods reports whether part deletes or scales down a workload, and takes no PersistentVolumeClaim along.
func (r *rollback) removesOnlyPods(part undo.Part) bool {
	state := r.observer.State()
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
	if len(set.Spec.VolumeClaimTemplates) == 0 || policy == nil {
		return false
	}
	return policy.WhenScaled == deletes || policy.WhenDeleted == deletes
}

// chooseHarmless picks the parts that the server accepts and in which a rehearsal finds no harm. It skips the others.
func (r *rollback) chooseHarmless(ctx context.Context, pending []undo.Part) (batch, error) {
	for _, part := range pending {
		if reason := whyNeedsConfirmation(part); reason != "" {
			if r.helm == nil { // no undo of Helm's change deletes data either
				reason += ", so that needs confirmation"
			}
			r.skip(objection{reason: reason}, part)
		}
	}
	checked, err := r.cluster.dryRunParts(ctx, r.pending())
	if err != nil {
		return batch{}, err
	}
	chosen, err := r.rehearseParts(ctx, checked)
	if err != nil {
		return batch{}, err
	}
	// A policy that is about to be deleted may be what refuses a part.
	deletesPolicy := slices.ContainsFunc(chosen.parts, func(part undo.Part) bool {
		return part.Action() == report.Deleted && part.IsPolicy()
	})
	if deletesPolicy && len(checked.refused) > 0 {
		chosen.replanAfter = true
		return chosen, nil
	}
	for _, refused := range checked.refused {
		// The refusal may come from a webhook that is down until the cluster has recovered.
		r.skip(objection{reason: refusalReason(refused.message), untilRecovered: true}, refused.Part)
	}
	return chosen, nil
}

// holdsData is why an object such as a PersistentVolumeClaim is left.
const holdsData = "deleting it could lose data"

// whyNeedsConfirmation says why only a confirmed undo may revert a part. It returns "" for most parts.
// No rehearsal can vouch for these: data can be written, or an object put into a namespace, at any moment after it.
func whyNeedsConfirmation(part undo.Part) string {
	switch {
	case part.HoldsData() && part.Deletes():
		return holdsData
	case part.Is(kube.KindPersistentVolumeClaim) && len(part.Losses) > 0:
		return "it would come back empty"
	}
	return ""
}
