package graph

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// Cascade says what deletions took along: all that is in a Namespace, all objects of a CRD's kind, and, as in
// k8s.io/kubernetes/pkg/controller/garbagecollector/garbagecollector.go, the objects that have no owner left.
type Cascade struct {
	byUID   map[types.UID]observe.Item
	deleted func(kube.Ref) bool
}

// NewCascade returns the cascade of a change. items has the objects from before the change,
// and deleted reports whether the change deleted an object directly.
func NewCascade(items []observe.Item, deleted func(kube.Ref) bool) Cascade {
	byUID := make(map[types.UID]observe.Item, len(items))
	for _, item := range items {
		byUID[item.GetUID()] = item
	}
	return Cascade{byUID: byUID, deleted: deleted}
}

// Took returns the direct deletion that took along an item that is known to be gone, if there is one.
// One deleted owner is enough, since the item could go only if its other owners had gone too.
func (c Cascade) Took(item observe.Item) (kube.Ref, bool) {
	return c.origin(item, sets.New[types.UID]())
}

// Controls reports whether owner is an item's controller, or the controller of that, and so on.
func (c Cascade) Controls(owner kube.Ref, item observe.Item) bool {
	seen := sets.New[types.UID]()
	for {
		reference := metav1.GetControllerOfNoCopy(item)
		if reference == nil || seen.Has(reference.UID) {
			return false
		}
		controller, known := c.byUID[reference.UID]
		if !known {
			return false
		}
		if controller.Ref == owner {
			return true
		}
		seen.Insert(reference.UID)
		item = controller
	}
}

// origin follows owners up to a direct deletion. path has the items on the way here, since owners can form a ring.
func (c Cascade) origin(item observe.Item, path sets.Set[types.UID]) (kube.Ref, bool) {
	definition := kube.KindCustomResourceDefinition.Named("", item.Resource.String())
	for _, holder := range []kube.Ref{NamespaceOf(item.Ref), definition} {
		if c.deleted(holder) {
			return holder, true
		}
	}
	path.Insert(item.GetUID())
	defer path.Delete(item.GetUID())

	for _, reference := range item.GetOwnerReferences() {
		owner, known := c.byUID[reference.UID]
		if !known || path.Has(reference.UID) {
			continue
		}
		if c.deleted(owner.Ref) {
			return owner.Ref, true
		}
		if origin, found := c.origin(owner, path); found {
			return origin, true
		}
	}
	return kube.Ref{}, false
}
