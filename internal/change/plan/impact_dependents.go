package plan

import (
	"net/http"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/controller/certificates/rootcacertpublisher"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// Dependent is an object that goes when another is deleted, when a StatefulSet is scaled down, or when a node is drained.
type Dependent struct {
	Target
	UID types.UID
	// Step is the one that takes it along.
	Step int
	// Derived is set if a controller made it, and would again.
	Derived bool
}

// Dependents finds among a cluster's objects those that p's steps take along, and no step names.
func (p Plan) Dependents(objects []snapshot.Object) []Dependent {
	goes, named := map[types.UID]int{}, sets.New[types.UID]()
	holders := map[kube.Ref]int{}
	for i, s := range p.Steps {
		if s.Method != http.MethodDelete {
			continue
		}
		if named.Insert(s.Before.GetUID()); s.sent().Object["propagationPolicy"] != string(metav1.DeletePropagationOrphan) {
			goes[s.Before.GetUID()] = i
		}
		if s.Is(kube.KindNamespace, kube.KindCustomResourceDefinition) {
			holders[s.Object] = i
		}
	}
	scaleDowns := p.scaleDowns(objects)
	takenBy := func(o snapshot.Object) (step int, ok bool) {
		claim, isClaim := o.Value.(*corev1.PersistentVolumeClaim)
		for _, scaleDown := range scaleDowns {
			if isClaim && scaleDown.deletes(claim) {
				return scaleDown.step, true
			}
		}
		for _, holder := range []kube.Ref{kube.KindNamespace.Named("", o.Value.GetNamespace()), kube.KindCustomResourceDefinition.Named("", o.Type.GroupResource().String())} {
			if step, ok = holders[holder]; ok {
				return step, true
			}
		}
		for _, owner := range o.Value.GetOwnerReferences() { // it stays while any owner does
			if step, ok = goes[owner.UID]; !ok {
				break
			}
		}
		return step, ok
	}

	var dependents []Dependent
	for more := len(named)+len(scaleDowns) > 0; more; {
		more = false
		for _, o := range objects {
			if named.Has(o.Value.GetUID()) || o.Type.IsEvent() || o.Type.IsMetrics() {
				continue
			}
			if step, ok := takenBy(o); ok {
				goes[o.Value.GetUID()], more = step, true
				named.Insert(o.Value.GetUID())
				dependents = append(dependents, Dependent{TargetOf(o.Type, o.Value), o.Value.GetUID(), step, isDerived(o, objects)})
			}
		}
	}
	return dependents
}

func isDerived(o snapshot.Object, all []snapshot.Object) bool {
	switch value := o.Value.(type) {
	case *corev1.PersistentVolumeClaim: // whoever made it, its data is not made again
		// A generic ephemeral volume is named after its pod. A StatefulSet's claim can be owned by a pod too.
		owner := ptr.Deref(metav1.GetControllerOfNoCopy(value), metav1.OwnerReference{})
		return kube.KindOf(owner.APIVersion, owner.Kind) == kube.KindPod && strings.HasPrefix(value.Name, owner.Name+"-")
	case *corev1.ServiceAccount:
		return value.Name == "default" || metav1.GetControllerOfNoCopy(value) != nil
	case *corev1.ConfigMap:
		return value.Name == rootcacertpublisher.RootCACertConfigMapName || metav1.GetControllerOfNoCopy(value) != nil
	case *coordinationv1.Lease:
		return true
	}
	if o.Type.GroupResource() == corev1.Resource("endpoints") {
		return slices.ContainsFunc(snapshot.All[*corev1.Service](all), func(s *corev1.Service) bool {
			return s.Namespace == o.Value.GetNamespace() && s.Name == o.Value.GetName() && len(s.Spec.Selector) > 0
		})
	}
	return metav1.GetControllerOfNoCopy(o.Value) != nil
}
