package slice

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
)

// A namespace that is written is played whole. This file has the exception: a large one in which a change only edits
// or deletes workloads. The other applications can then be harmed only through a call, a label or a volume.

// manyApplications is how many applications a namespace may have without being large.
const manyApplications = 20

// editedKinds has the kinds of the workloads that the exception is for.
var editedKinds = []kube.Kind{kube.KindDeployment, kube.KindStatefulSet, kube.KindCronJob}

// selector is the selector of a Service or a PodDisruptionBudget.
type selector struct {
	labels.Selector
	of *object
}

// isLarge is false for nil.
func (n *namespace) isLarge() bool { return n != nil && len(n.applications) > manyApplications }

// addByName adds the applications of a large namespace that have an object with one of some names.
func (s *Slice) addByName(n *namespace, names sets.Set[string]) {
	s.addSurroundings(n)
	for _, o := range s.index.objects {
		if o.part.namespace == n && o.part.isApplication && names.Has(o.ref.Name) {
			s.addWithNeighbours(o.part)
		}
	}
}

// addSurroundings adds what bears on any workload of a namespace, or may follow it.
func (s *Slice) addSurroundings(n *namespace) {
	s.add(n.rest)
	s.add(n.related...)
	s.addFollowers(n)
	for _, other := range n.routedWith {
		s.addNamespace(other)
	}
}

// onlyEditsWorkloads reports whether a namespace is large, and all that a play wrote there was workloads that it had.
func (x *index) onlyEditsWorkloads(f *Footprint, n *namespace) bool {
	if !n.isLarge() {
		return false
	}
	written := kube.Filter(f.Written, func(ref kube.Ref) bool {
		return ref.Namespace == n.name || ref == kube.KindNamespace.Named("", n.name)
	})
	isOther := func(ref kube.Ref) bool { return !ref.Is(editedKinds...) || x.byRef[ref] == nil }
	return len(written) > 0 && !slices.ContainsFunc(written, isOther)
}

// addEdited adds the workloads that a play wrote in a large namespace, and all that their new pods have to do with.
func (s *Slice) addEdited(f *Footprint, n *namespace) {
	s.addSurroundings(n)
	for _, ref := range f.Written {
		if ref.Namespace == n.name {
			s.addWithNeighbours(s.index.partOf(ref))
		}
	}
	for _, w := range f.Workloads {
		if w.Object.Namespace != n.name || !slices.Contains(f.Written, w.Object) {
			continue
		}
		for _, claim := range w.Claims {
			s.add(s.index.partOf(kube.KindPersistentVolumeClaim.Named(n.name, claim)))
		}
		for _, selector := range n.selectors {
			if selector.Matches(labels.Set(w.Labels)) {
				s.addWithNeighbours(selector.of.part)
			}
		}
	}
}
