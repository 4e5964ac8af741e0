package graph

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// Deletion is how a change deletes an object directly.
type Deletion int

// The ways in which a change treats an object.
const (
	NotDeleted Deletion = iota
	// Cascading lets the garbage collector delete what the object owns.
	Cascading
	// Orphaning leaves what the object owns. A Namespace or a CRD takes what it holds even so.
	Orphaning
)

// Cascade says what deletions take along: all that is in a Namespace, all objects of a CRD's kind, and, as in
// k8s.io/kubernetes/pkg/controller/garbagecollector/garbagecollector.go, the objects that have no owner left.
type Cascade struct {
	byUID    map[types.UID]observe.Item
	deletion func(kube.Ref) Deletion
}

// NewCascade returns the cascade of a change. items has the objects from before the change.
func NewCascade(items []observe.Item, deletion func(kube.Ref) Deletion) Cascade {
	byUID := make(map[types.UID]observe.Item, len(items))
	for _, item := range items {
		byUID[item.GetUID()] = item
	}
	return Cascade{byUID: byUID, deletion: deletion}
}

// WillTake returns the direct deletion that is going to take item along, if there is one.
// An item stays while any of its owners does, and an owner that is not among the items is taken to stay.
func (c Cascade) WillTake(item observe.Item) (kube.Ref, bool) {
	return c.origin(item, true, sets.New[types.UID]())
}

// Took returns the direct deletion that took along an item that is known to be gone, if there is one.
// One deleted owner is enough, since the item could go only if its other owners had gone too.
func (c Cascade) Took(item observe.Item) (kube.Ref, bool) {
	return c.origin(item, false, sets.New[types.UID]())
}

// origin follows owners up to a direct deletion. path has the items on the way here, since owners can form a ring.
func (c Cascade) origin(item observe.Item, needsAllOwners bool, path sets.Set[types.UID]) (kube.Ref, bool) {
	definition := kube.KindCustomResourceDefinition.Named("", item.Resource.String())
	for _, holder := range []kube.Ref{NamespaceOf(item.Ref), definition} {
		if c.deletion(holder) != NotDeleted {
			return holder, true
		}
	}
	path.Insert(item.GetUID())
	defer path.Delete(item.GetUID())

	var origin kube.Ref
	var found bool
	for _, owner := range item.GetOwnerReferences() {
		origin, found = c.throughOwner(owner.UID, needsAllOwners, path)
		if found != needsAllOwners {
			break // one owner that goes is enough, or one that stays is too many
		}
	}
	return origin, found
}

func (c Cascade) throughOwner(uid types.UID, needsAllOwners bool, path sets.Set[types.UID]) (kube.Ref, bool) {
	owner, known := c.byUID[uid]
	if !known || path.Has(uid) {
		return kube.Ref{}, false
	}
	switch c.deletion(owner.Ref) {
	case Cascading:
		return owner.Ref, true
	case Orphaning:
		return kube.Ref{}, false
	default:
		return c.origin(owner, needsAllOwners, path)
	}
}
