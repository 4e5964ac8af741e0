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

// Impact is the facts that decide what a plan destroys, as they were at one time.
// No precondition of a request can hold these facts still, so they are compared again just before the plan is run.
type Impact struct{ facts sets.Set[impactFact] }

type impactFact struct {
	object kube.Ref
	uid    types.UID
	// predicate completes a sentence about the object, as in "would be deleted too".
	predicate string
}

// NewSince returns, as sorted sentences, the facts that the earlier impact did not have.
func (impact Impact) NewSince(earlier Impact) []string {
	var sentences []string
	for fact := range impact.facts.Difference(earlier.facts) {
		sentences = append(sentences, fmt.Sprintf("%s %s", fact.object, fact.predicate))
	}
	slices.Sort(sentences)
	return sentences
}

func (impact Impact) add(o snapshot.Object, predicate string) {
	impact.facts.Insert(impactFact{o.Ref(), o.Value.GetUID(), predicate})
}

// Impact finds among a cluster's objects what p deletes without naming it, which workloads use what p deletes,
// and the state of the PersistentVolumes behind it.
func (p Plan) Impact(objects []snapshot.Object) Impact {
	impact := Impact{facts: sets.New[impactFact]()}
	written, deleted := sets.New[kube.Ref](), sets.New[kube.Ref]()
	for _, s := range p.Steps {
		written.Insert(s.Object)
		if s.Action() == report.Deleted {
			deleted.Insert(s.Object)
		}
	}
	for _, dependent := range p.Dependents(objects) {
		if !dependent.ControllerMade {
			impact.facts.Insert(impactFact{dependent.Object, dependent.UID, "would be deleted too"})
			deleted.Insert(dependent.Object)
		}
	}
	for _, o := range objects {
		switch value := o.Value.(type) {
		case *corev1.PersistentVolume:
			if written.Has(o.Ref()) || deleted.Has(claimOf(value)) {
				impact.add(o, describeVolume(value))
			}
		case *corev1.Pod:
			if p.evictsForGood(value) {
				impact.add(o, "would be evicted, and has no controller to replace it")
			}
		}
		impact.addUses(o, deleted)
	}
	return impact
}

// addUses adds each deleted object that o's pod spec names, if o stays and has no controller to speak for it.
func (impact Impact) addUses(o snapshot.Object, deleted sets.Set[kube.Ref]) {
	spec := podSpecOf(o.Value)
	if spec == nil || deleted.Has(o.Ref()) || metav1.GetControllerOfNoCopy(o.Value) != nil {
		return
	}
	for _, reference := range kube.PodReferences(spec) {
		if used := reference.In(o.Value.GetNamespace()); deleted.Has(used) {
			impact.add(o, fmt.Sprintf("uses %s, which would be deleted", used))
		}
	}
}

// claimOf returns the PersistentVolumeClaim that a volume is bound to or reserved for, or the zero Ref.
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

// evictsForGood reports whether p drains the node of a running pod that nothing would replace.
func (p Plan) evictsForGood(pod *corev1.Pod) bool {
	drained := p.Drain != nil && slices.Contains(p.Drain.Args, pod.Spec.NodeName)
	return drained && metav1.GetControllerOfNoCopy(pod) == nil && !podutil.IsPodTerminal(pod)
}

// podSpecOf returns the spec of a pod or of a workload's pod template, and nil for any other object.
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
