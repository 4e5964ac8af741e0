package undo

import (
	"context"
	"fmt"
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
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

// IsReplaced reports whether the object that an edit deletes has a controller that makes another, so that it is not brought back.
func IsReplaced(e plan.Edit) bool {
	return e.Is(kube.KindPod, kube.KindReplicaSet) && metav1.GetControllerOfNoCopy(e.Before) != nil
}

// bringBack creates what the change deleted, in the place of what it made instead, if anything.
func (r *reverser) bringBack(ctx context.Context, e Effect, now *unstructured.Unstructured) error {
	old := revived(e.Target, e.Before)
	part := Part{Target: e.Target}
	switch {
	case now == nil:
	case now.GetUID() == e.Before.GetUID():
		return nil
	case len(edits(e.Target, old, revived(e.Target, now))) == 0:
		if e.Is(kube.KindPersistentVolumeClaim) && volumeOf(now) != volumeOf(e.Before) && volumeOf(e.Before) != "" {
			r.Losses = append(r.Losses, fmt.Sprintf("%s has been created again, without the data of PersistentVolume %s.", e.Object, volumeOf(e.Before)))
		}
		return nil
	case e.After == nil:
		r.conflict(e, "has been created again since, in another form")
		return nil
	case whyNotRemove(e, now) != "":
		r.conflict(e, whyNotRemove(e, now))
		return nil
	default:
		if err := part.addDeletion(now); err != nil {
			return err
		}
	}

	if hasEnded(e.Target, e.Before) {
		r.Losses = append(r.Losses, fmt.Sprintf("%s had ended, and is not brought back, since it would run again.", e.Object))
	} else if err := r.addCreation(ctx, &part, e, old); err != nil {
		return err
	}
	if len(part.steps) > 0 {
		r.Parts = append(r.Parts, part)
	}
	return nil
}

func (r *reverser) addCreation(ctx context.Context, part *Part, e Effect, old *unstructured.Unstructured) error {
	switch {
	case e.Is(kube.KindPod):
		part.lose("%s comes back as a new pod, without what the old one held.", e.Object)
	case e.Is(kube.KindPersistentVolumeClaim):
		if err := r.freeVolume(ctx, part, e, old); err != nil {
			return err
		}
	case e.Is(kube.KindPersistentVolume):
		part.lose("%s comes back with its data only if its storage has outlived it.", e.Object)
	case e.Is(kube.KindService) && manifest.StringField(old, "spec", "type") == string(corev1.ServiceTypeLoadBalancer):
		part.lose("%s gets a new load balancer, whose address may be another.", e.Object)
	}
	if e.With != nil && len(old.GetOwnerReferences()) > 0 {
		// Its owners have new UIDs, and the garbage collector would delete it again.
		old.SetOwnerReferences(nil)
		part.Caveats = append(part.Caveats, fmt.Sprintf("%s comes back without its ownerReferences.", e.Object))
	}
	step, err := plan.Create(e.Target, old.Object, manager)
	step.Owners = e.Before.GetManagedFields()
	part.steps = append(part.steps, step)
	return err
}

func volumeOf(claim *unstructured.Unstructured) string {
	return manifest.StringField(claim, "spec", "volumeName")
}

func hasEnded(t plan.Target, o *unstructured.Unstructured) bool {
	var job batchv1.Job
	var pod corev1.Pod
	return t.Is(kube.KindJob) && runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &job) == nil && jobutil.IsJobFinished(&job) ||
		t.Is(kube.KindPod) && runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &pod) == nil && podutil.IsPodTerminal(&pod)
}

// revived returns o without what tied it to its first life.
func revived(t plan.Target, o *unstructured.Unstructured) *unstructured.Unstructured {
	owners := o.GetManagedFields()
	o = &unstructured.Unstructured{Object: t.Content(o)}
	drop := func(field ...string) { unstructured.RemoveNestedField(o.Object, field...) }
	switch manual, _, _ := unstructured.NestedBool(o.Object, "spec", "manualSelector"); {
	case t.Is(kube.KindJob) && !manual:
		drop("spec", "selector")
		for _, label := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
			drop("metadata", "labels", label)
			drop("spec", "template", "metadata", "labels", label)
		}
	case t.Is(kube.KindPod):
		drop("spec", "ephemeralContainers")
		if !slices.ContainsFunc(owners, func(e metav1.ManagedFieldsEntry) bool {
			return plan.FieldsOf(owners, e).Has(fieldpath.MakePathOrDie("spec", "nodeName"))
		}) { // the scheduler chose it
			drop("spec", "nodeName")
		}
	case t.Is(kube.KindPersistentVolumeClaim):
		for key := range o.GetAnnotations() {
			if strings.HasPrefix(key, "pv.kubernetes.io/") || strings.HasPrefix(key, "volume.") && key != corev1.BetaStorageClassAnnotation {
				drop("metadata", "annotations", key)
			}
		}
	case t.Is(kube.KindSecret) && manifest.StringField(o, "type") == string(corev1.SecretTypeServiceAccountToken):
		drop("data")
		drop("metadata", "annotations", corev1.ServiceAccountUIDKey)
	}
	return o
}

// freeVolume adds the step that lets a retained volume be bound to claim again. Without such a volume, claim gets a new one.
func (r *reverser) freeVolume(ctx context.Context, part *Part, e Effect, claim *unstructured.Unstructured) error {
	t := plan.Target{Object: kube.KindPersistentVolume.Named("", volumeOf(claim)), Version: "v1", Resource: "persistentvolumes"}
	if t.Object.Name == "" {
		return nil
	}
	volume, err := r.client.Get(ctx, t)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if volume != nil && isRetained(volume) {
		switch manifest.StringField(volume, "spec", "claimRef", "uid") {
		case "":
			return nil
		case string(e.Before.GetUID()):
			content := t.Content(volume)
			unstructured.RemoveNestedField(content, "spec", "claimRef", "uid")
			unstructured.RemoveNestedField(content, "spec", "claimRef", "resourceVersion")
			step, err := plan.Patch(t, volume, content, manager)
			part.steps = append(part.steps, step)
			return err
		}
	}
	unstructured.RemoveNestedField(claim.Object, "spec", "volumeName")
	why := "is gone for good"
	if err != nil {
		why = "may not be read by this user, and needs binding by hand if it was retained"
	} else if volume != nil {
		why = "is no longer kept for it"
	}
	part.lose("%s comes back empty: %s, with its data, %s.", e.Object, t.Object, why)
	return nil
}

func isRetained(volume *unstructured.Unstructured) bool {
	policy := manifest.StringField(volume, "spec", "persistentVolumeReclaimPolicy")
	return policy == string(corev1.PersistentVolumeReclaimRetain) && volume.GetDeletionTimestamp() == nil
}
