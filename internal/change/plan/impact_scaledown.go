package plan

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// scaleDown is a StatefulSet before and after a step that updates it.
type scaleDown struct {
	step          int
	before, after *appsv1.StatefulSet
}

// scaleDowns returns the steps that leave a StatefulSet set to delete the claims of the pods that it removes.
func (p Plan) scaleDowns(objects []snapshot.Object) []scaleDown {
	var found []scaleDown
	for i, s := range p.Steps {
		if !s.Is(kube.KindStatefulSet) || s.Action() != report.Updated {
			continue
		}
		for _, before := range snapshot.All[*appsv1.StatefulSet](objects) {
			if kube.KindStatefulSet.Of(before) != s.Object {
				continue
			}
			after := s.appliedTo(before)
			retention := after.Spec.PersistentVolumeClaimRetentionPolicy
			if retention != nil && retention.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
				found = append(found, scaleDown{i, before, after})
			}
		}
	}
	return found
}

// appliedTo returns a StatefulSet as the step leaves it.
func (s Step) appliedTo(before *appsv1.StatefulSet) *appsv1.StatefulSet {
	if s.Subresource == "scale" {
		after := before.DeepCopy()
		replicas, _, _ := unstructured.NestedInt64(s.After.Object, "spec", "replicas")
		after.Spec.Replicas = new(int32(replicas))
		return after
	}
	after := &appsv1.StatefulSet{}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(s.After.Object, after) // the server made it
	return after
}

// deletes reports whether a claim belongs to a pod that the StatefulSet removes.
func (d scaleDown) deletes(claim *corev1.PersistentVolumeClaim) bool {
	ordinal, found := OrdinalOfClaim(d.before, claim)
	return found && hasOrdinal(d.before, ordinal) && !hasOrdinal(d.after, ordinal)
}

// OrdinalOfClaim returns the ordinal of the StatefulSet's pod that a claim is for, if it is for any.
// Claims are named as in k8s.io/kubernetes/pkg/controller/statefulset/stateful_set_utils.go.
func OrdinalOfClaim(set *appsv1.StatefulSet, claim *corev1.PersistentVolumeClaim) (ordinal int, found bool) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		suffix, found := strings.CutPrefix(claim.Name, template.Name+"-"+set.Name+"-")
		ordinal, err := strconv.Atoi(suffix)
		if found && err == nil && claim.Namespace == set.Namespace {
			return ordinal, true
		}
	}
	return 0, false
}

func hasOrdinal(set *appsv1.StatefulSet, ordinal int) bool {
	start := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	return start <= ordinal && ordinal < start+int(ptr.Deref(set.Spec.Replicas, 1))
}
