package slice

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
)

// Guess is what a change is expected to reach. It may name what the cluster does not have.
type Guess struct {
	// Whole, if set, is a clause that says why the change cannot be played in a slice.
	Whole string
	// Nodes has the nodes that the change writes.
	Nodes []string
	// Namespaces has those that the change writes in, and ReadNamespaces those that it only reads.
	Namespaces, ReadNamespaces []string
	// Names has the names of the objects that it reads or writes there. Of a large namespace only those are played.
	Names []string
	// Objects has further objects that it reads.
	Objects []kube.Ref
	// Targets has the objects that it looks for by name, and writes.
	Targets []Target
}

// Target is an object of any kind. With no Namespace it may be in any.
type Target struct{ Namespace, Name string }

// With returns the guess for two changes together.
func (g Guess) With(other Guess) Guess {
	return Guess{
		Whole:          cmp.Or(g.Whole, other.Whole),
		Nodes:          slices.Concat(g.Nodes, other.Nodes),
		Namespaces:     slices.Concat(g.Namespaces, other.Namespaces),
		ReadNamespaces: slices.Concat(g.ReadNamespaces, other.ReadNamespaces),
		Names:          slices.Concat(g.Names, other.Names),
		Objects:        slices.Concat(g.Objects, other.Objects),
		Targets:        slices.Concat(g.Targets, other.Targets),
	}
}

func (s *Slice) addGuess(guess Guess) {
	x := s.index
	s.addWrittenNodes(kube.Filter(guess.Nodes, func(name string) bool { return x.nodes[name] != nil }))
	written, names := sets.New(guess.Namespaces...), sets.New(guess.Names...)
	for name := range written.Union(sets.New(guess.ReadNamespaces...)) {
		switch n := x.namespaces[name]; {
		case n.isLarge():
			s.addByName(n, names)
		case written.Has(name):
			s.addWrittenNamespace(n)
		default:
			s.addNamespace(n)
		}
	}
	for _, ref := range guess.Objects {
		s.add(x.partOf(ref))
	}
	for _, target := range guess.Targets {
		s.addTarget(target)
	}
}

func (s *Slice) addTarget(target Target) {
	found := kube.Filter(s.index.objects, func(o *object) bool {
		isInScope := target.Namespace == "" || o.ref.Namespace == "" || o.ref.Namespace == target.Namespace
		return isInScope && o.ref.Name == target.Name
	})
	if len(found) == 0 { // the error is to suggest the right names
		s.needWhole("it has nothing called " + target.Name)
	}
	for _, o := range found {
		s.add(o.part)
		s.addWrittenNamespace(o.part.namespace)
		if o.ref.Is(kube.KindNode) {
			s.addWrittenNodes([]string{o.ref.Name})
		}
	}
}
