package plan

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Stake is a fact on which it depends what a plan destroys, and that no precondition of a request can hold still.
type Stake struct {
	Object kube.Ref
	UID    types.UID
	// Fact completes a sentence about the object, as in "would be deleted too".
	Fact string
}

// Stakes is all that is at stake in a plan at one time.
type Stakes sets.Set[Stake]

// Since returns, as sentences, the stakes that an earlier look at the cluster did not show.
func (now Stakes) Since(earlier Stakes) []string {
	var news []string
	for stake := range sets.Set[Stake](now).Difference(sets.Set[Stake](earlier)) {
		news = append(news, fmt.Sprintf("%s %s", stake.Object, stake.Fact))
	}
	slices.Sort(news)
	return news
}

func (now Stakes) add(o snapshot.Object, fact string) {
	now[Stake{o.Ref(), o.Value.GetUID(), fact}] = struct{}{}
}

// Stakes finds among a cluster's objects what p deletes without naming it, who uses what it deletes,
// and the state of the volumes behind its claims.
func (p Plan) Stakes(objects []snapshot.Object) Stakes {
	stakes := Stakes{}
	written, deleted := sets.New[kube.Ref](), sets.New[kube.Ref]()
	for _, s := range p.Steps {
		written.Insert(s.Object)
		if s.Action() == report.Deleted {
			deleted.Insert(s.Object)
		}
	}
	for _, dependent := range p.Dependents(objects) {
		if !dependent.Derived {
			stakes[Stake{dependent.Object, dependent.UID, "would be deleted too"}] = struct{}{}
			deleted.Insert(dependent.Object)
		}
	}
	for _, o := range objects {
		object := o.Ref()
		switch value := o.Value.(type) {
		case *corev1.PersistentVolume:
			if written.Has(object) || deleted.Has(claimOf(value)) {
				stakes.add(o, describeVolume(value))
			}
		case *corev1.Pod:
			if p.evictsForGood(value) {
				stakes.add(o, "would be evicted, and has no controller to replace it")
			}
		}
		spec := podSpecOf(o.Value)
		if spec == nil || deleted.Has(object) || metav1.GetControllerOfNoCopy(o.Value) != nil {
			continue
		}
		for _, reference := range kube.PodReferences(spec) {
			if used := reference.In(object.Namespace); deleted.Has(used) {
				stakes.add(o, fmt.Sprintf("uses %s, which would be deleted", used))
			}
		}
	}
	return stakes
}

func claimOf(volume *corev1.PersistentVolume) kube.Ref {
	claim := volume.Spec.ClaimRef
	if claim == nil {
		return kube.Ref{}
	}
	return kube.KindPersistentVolumeClaim.Named(claim.Namespace, claim.Name)
}

func describeVolume(volume *corev1.PersistentVolume) string {
	policy := "has the reclaim policy " + string(volume.Spec.PersistentVolumeReclaimPolicy)
	switch {
	case volume.Spec.ClaimRef == nil:
		return policy
	case volume.Status.Phase == corev1.VolumeReleased:
		return fmt.Sprintf("has been released by %s, and %s", claimOf(volume), policy)
	}
	return fmt.Sprintf("holds the data of %s, and %s", claimOf(volume), policy)
}

func (p Plan) evictsForGood(pod *corev1.Pod) bool {
	drained := p.Drain != nil && slices.Contains(p.Drain.Args, pod.Spec.NodeName)
	return drained && metav1.GetControllerOfNoCopy(pod) == nil && !podutil.IsPodTerminal(pod)
}

// podSpecOf returns nil for an object that is no pod and makes none.
func podSpecOf(value snapshot.Value) *corev1.PodSpec {
	switch o := value.(type) {
	case *corev1.Pod:
		return &o.Spec
	case *appsv1.Deployment:
		return &o.Spec.Template.Spec
	case *appsv1.StatefulSet:
		return &o.Spec.Template.Spec
	case *appsv1.DaemonSet:
		return &o.Spec.Template.Spec
	case *appsv1.ReplicaSet:
		return &o.Spec.Template.Spec
	case *batchv1.Job:
		return &o.Spec.Template.Spec
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template.Spec
	}
	return nil
}
