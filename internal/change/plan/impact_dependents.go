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

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// Dependent is an object that goes when another is deleted, a StatefulSet is scaled down, or a node is drained.
type Dependent struct {
	Target
	UID types.UID
	// Step is the index of the step that takes the object along.
	Step int
	// ControllerMade is set if a controller made the object, and would make it again.
	ControllerMade bool
}

// Dependents finds among a cluster's objects those that p's steps take along, and that no step names.
func (p Plan) Dependents(objects []snapshot.Object) []Dependent {
	c := p.newCascade(objects)
	var dependents []Dependent
	for growing := len(c.known)+len(c.scaleDowns) > 0; growing; {
		growing = false
		for _, o := range objects {
			uid := o.Value.GetUID()
			if c.known.Has(uid) || o.Type.IsEvent() || o.Type.IsMetrics() {
				continue
			}
			step, goes := c.stepThatTakes(o)
			if !goes {
				continue
			}
			growing = true
			c.known.Insert(uid)
			c.owners[uid] = step
			target := TargetOf(o.Type, o.Value)
			dependents = append(dependents, Dependent{target, uid, step, isControllerMade(o, objects)})
		}
	}
	return dependents
}

// cascade is what is known so far of the deletions that a plan sets off. The values of its maps are steps.
type cascade struct {
	// known has the objects that are known to go.
	known sets.Set[types.UID]
	// owners has those of them that take along what they own.
	owners map[types.UID]int
	// containers has the deleted Namespaces and CustomResourceDefinitions.
	containers map[kube.Ref]int
	scaleDowns []scaleDown
}

func (p Plan) newCascade(objects []snapshot.Object) cascade {
	c := cascade{
		known:      sets.New[types.UID](),
		owners:     map[types.UID]int{},
		containers: map[kube.Ref]int{},
		scaleDowns: p.scaleDowns(objects),
	}
	for i, s := range p.Steps {
		if s.Method != http.MethodDelete {
			continue
		}
		c.known.Insert(s.Before.GetUID())
		if s.bodyObject().Object["propagationPolicy"] != string(metav1.DeletePropagationOrphan) {
			c.owners[s.Before.GetUID()] = i
		}
		if s.Is(kube.KindNamespace, kube.KindCustomResourceDefinition) {
			c.containers[s.Object] = i
		}
	}
	return c
}

func (c cascade) stepThatTakes(o snapshot.Object) (step int, goes bool) {
	claim, isClaim := o.Value.(*corev1.PersistentVolumeClaim)
	for _, scaleDown := range c.scaleDowns {
		if isClaim && scaleDown.deletes(claim) {
			return scaleDown.step, true
		}
	}
	if step, ok := c.containers[kube.KindNamespace.Named("", o.Value.GetNamespace())]; ok {
		return step, true
	}
	if step, ok := c.containers[kube.KindCustomResourceDefinition.Named("", o.Type.GroupResource().String())]; ok {
		return step, true
	}
	// An object stays while any of its owners does.
	for _, owner := range o.Value.GetOwnerReferences() {
		step, goes = c.owners[owner.UID]
		if !goes {
			break
		}
	}
	return step, goes
}

func isControllerMade(o snapshot.Object, all []snapshot.Object) bool {
	hasController := metav1.GetControllerOfNoCopy(o.Value) != nil
	switch value := o.Value.(type) {
	case *corev1.PersistentVolumeClaim:
		// No controller makes a claim's data again, so only a generic ephemeral volume counts. That is named after
		// its pod, which tells it from a StatefulSet's claim that a pod owns.
		owner := kube.ControllerOf(value)
		return owner.Is(kube.KindPod) && strings.HasPrefix(value.Name, owner.Name+"-")
	case *corev1.ServiceAccount:
		return value.Name == "default" || hasController
	case *corev1.ConfigMap:
		return value.Name == rootcacertpublisher.RootCACertConfigMapName || hasController
	case *coordinationv1.Lease:
		return true
	}
	if o.Type.GroupResource() == corev1.Resource("endpoints") {
		return slices.ContainsFunc(snapshot.All[*corev1.Service](all), func(s *corev1.Service) bool {
			return s.Namespace == o.Value.GetNamespace() && s.Name == o.Value.GetName() && len(s.Spec.Selector) > 0
		})
	}
	return hasController
}
