package undo

import (
	"context"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	jobutil "k8s.io/kubernetes/pkg/controller/job/util"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// ControllerReplaces reports whether an edit deletes an object whose controller makes another in its place.
// An undo does not bring such an object back.
func ControllerReplaces(e plan.Edit) bool {
	deletesPods := e.Action() == report.Deleted && e.Is(kube.KindPod, kube.KindReplicaSet)
	return deletesPods && metav1.GetControllerOfNoCopy(e.Before) != nil
}

// undoDeletion adds the part that creates again what the change deleted.
// If the change created another object of that name, the part deletes that first.
func (r *reverser) undoDeletion(ctx context.Context, e Effect, now *unstructured.Unstructured) error {
	old := forRecreation(e.Target, e.Before)
	part := Part{Target: e.Target}
	if now != nil {
		if now.GetUID() == e.Before.GetUID() {
			return nil
		}
		if len(UserEdits(e.Target, old, forRecreation(e.Target, now))) == 0 {
			r.noteOtherVolume(e, now)
			return nil
		}
		if e.After == nil {
			r.addConflict(e, "has been created again since, in another form")
			return nil
		}
		if why := whyNotDelete(e, now); why != "" {
			r.addConflict(e, why)
			return nil
		}
		if err := part.addDeletion(now); err != nil {
			return err
		}
	}

	if hasEnded(e.Target, e.Before) {
		r.addLoss("%s had ended, and is not brought back, since it would run again.", e.Object)
	} else if err := r.addCreation(ctx, &part, e, old); err != nil {
		return err
	}
	if len(part.steps) > 0 {
		r.Parts = append(r.Parts, part)
	}
	return nil
}

// noteOtherVolume notes the loss if a deleted PersistentVolumeClaim is there again, but not with its old volume.
func (r *reverser) noteOtherVolume(e Effect, now *unstructured.Unstructured) {
	oldVolume := volumeOf(e.Before)
	if e.Is(kube.KindPersistentVolumeClaim) && oldVolume != "" && volumeOf(now) != oldVolume {
		r.addLoss("%s has been created again, without the data of PersistentVolume %s.", e.Object, oldVolume)
	}
}

// addCreation adds to part the steps that create the old object again, and says what does not come back with it.
func (r *reverser) addCreation(ctx context.Context, part *Part, e Effect, old *unstructured.Unstructured) error {
	switch {
	case e.Is(kube.KindPod):
		part.addLoss("%s comes back as a new pod, without what the old one held.", e.Object)
	case e.Is(kube.KindPersistentVolumeClaim):
		if err := r.rebindVolume(ctx, part, e, old); err != nil {
			return err
		}
	case e.Is(kube.KindPersistentVolume):
		part.addLoss("%s comes back with its data only if its storage has outlived it.", e.Object)
	case e.Is(kube.KindService) && kube.StringField(old, "spec", "type") == string(corev1.ServiceTypeLoadBalancer):
		part.addLoss("%s gets a new load balancer, which may have another address.", e.Object)
	}
	if e.TakenBy != nil && len(old.GetOwnerReferences()) > 0 {
		// Its owners have new UIDs, so the garbage collector would delete it again.
		old.SetOwnerReferences(nil)
		part.addCaveat("%s comes back without its ownerReferences.", e.Object)
	}
	step, err := plan.Create(e.Target, old.Object, fieldManager)
	step.ManagedFields = e.Before.GetManagedFields()
	part.steps = append(part.steps, step)
	return err
}

func volumeOf(claim *unstructured.Unstructured) string {
	return kube.StringField(claim, "spec", "volumeName")
}

// hasEnded reports whether an object is a Job or a pod that has run to its end.
func hasEnded(t plan.Target, object *unstructured.Unstructured) bool {
	switch {
	case t.Is(kube.KindJob):
		var job batchv1.Job
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &job)
		return err == nil && jobutil.IsJobFinished(&job)
	case t.Is(kube.KindPod):
		var pod corev1.Pod
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod)
		return err == nil && podutil.IsPodTerminal(&pod)
	}
	return false
}

// forRecreation returns a copy of an object without the fields that tie it to its UID, its node or its binding.
func forRecreation(t plan.Target, original *unstructured.Unstructured) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: t.Content(original)}
	drop := func(field ...string) { unstructured.RemoveNestedField(object.Object, field...) }
	manualSelector, _, _ := unstructured.NestedBool(object.Object, "spec", "manualSelector")
	switch {
	case t.Is(kube.KindJob) && !manualSelector:
		// The server generates these from the UID: see k8s.io/kubernetes/pkg/registry/batch/job/strategy.go.
		drop("spec", "selector")
		for _, label := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
			drop("metadata", "labels", label)
			drop("spec", "template", "metadata", "labels", label)
		}
	case t.Is(kube.KindPod):
		drop("spec", "ephemeralContainers")
		if !userChoseNode(original) {
			drop("spec", "nodeName")
		}
	case t.Is(kube.KindPersistentVolumeClaim):
		for key := range object.GetAnnotations() {
			if isBindingAnnotation(key) {
				drop("metadata", "annotations", key)
			}
		}
	case t.Is(kube.KindSecret) && kube.StringField(object, "type") == string(corev1.SecretTypeServiceAccountToken):
		drop("data")
		drop("metadata", "annotations", corev1.ServiceAccountUIDKey)
	}
	return object
}

// userChoseNode reports whether a field manager owns a pod's nodeName. None does if the scheduler has set it.
func userChoseNode(pod *unstructured.Unstructured) bool {
	entries := pod.GetManagedFields()
	return slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		return plan.FieldsOf(entries, e).Has(fieldpath.MakePathOrDie("spec", "nodeName"))
	})
}

// isBindingAnnotation reports whether the volume controller or the scheduler sets an annotation of a claim.
// See k8s.io/component-helpers/storage/volume/pv_helpers.go.
func isBindingAnnotation(key string) bool {
	return strings.HasPrefix(key, "pv.kubernetes.io/") ||
		strings.HasPrefix(key, "volume.") && key != corev1.BetaStorageClassAnnotation
}

// rebindVolume adds the step that lets a retained volume be bound to claim again.
// If there is no such volume, it changes claim to ask for a new one, and notes the loss.
func (r *reverser) rebindVolume(ctx context.Context, part *Part, e Effect, claim *unstructured.Unstructured) error {
	name := volumeOf(claim)
	if name == "" {
		return nil
	}
	t := plan.Target{Object: kube.KindPersistentVolume.Named("", name), Version: "v1", Resource: "persistentvolumes"}
	volume, err := r.client.Get(ctx, t)
	forbidden := apierrors.IsForbidden(err)
	if err != nil && !forbidden {
		return err
	}
	if volume != nil && isRetained(volume) {
		switch kube.StringField(volume, "spec", "claimRef", "uid") {
		case "": // the volume is free to be bound as it is
			return nil
		case string(e.Before.GetUID()):
			content := t.Content(volume)
			unstructured.RemoveNestedField(content, "spec", "claimRef", "uid")
			unstructured.RemoveNestedField(content, "spec", "claimRef", "resourceVersion")
			step, err := plan.Patch(t, volume, content, fieldManager)
			part.steps = append(part.steps, step)
			return err
		}
	}
	unstructured.RemoveNestedField(claim.Object, "spec", "volumeName")
	why := "is gone for good"
	if forbidden {
		why = "may not be read by this user, and needs binding by hand if it was retained"
	} else if volume != nil {
		why = "is no longer kept for it"
	}
	part.addLoss("%s comes back empty: %s, with its data, %s.", e.Object, t.Object, why)
	return nil
}

func isRetained(volume *unstructured.Unstructured) bool {
	policy := kube.StringField(volume, "spec", "persistentVolumeReclaimPolicy")
	return policy == string(corev1.PersistentVolumeReclaimRetain) && volume.GetDeletionTimestamp() == nil
}
