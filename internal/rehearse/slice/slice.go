package slice

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
)

const (
	// A first slice has sparesPerType of the emptiest nodes of each type, where new pods may go, but at most maxSpares.
	sparesPerType = 2
	maxSpares     = 24
)

// Slice is the part of a cluster that is to be played. The zero value is the whole cluster.
type Slice struct {
	// index is nil if the whole cluster is played. wholeBecause then says why, unless the cluster is small.
	index        *index
	wholeBecause string

	played sets.Set[*part]
	pods   int
	// disturbed has the nodes that the change writes or breaks, and those that were in trouble before.
	disturbed sets.Set[*node]
	// plays counts the times that the slice has been played, or is about to be.
	plays int
}

func newSlice(x *index) *Slice {
	s := &Slice{index: x, played: sets.New[*part](), disturbed: sets.New[*node](), plays: 1}
	s.add(x.always...)
	for _, n := range x.unsettledNodes {
		s.addDisturbedNode(n)
	}
	return s
}

// IsWhole reports whether the whole cluster is to be played.
func (s *Slice) IsWhole() bool { return s.index == nil || s.wholeBecause != "" }

// needWhole keeps the first reason that it is given.
func (s *Slice) needWhole(because string) { s.wholeBecause = cmp.Or(s.wholeBecause, because) }

// checkSize gives up a slice that would save too little to be worth the risk of a second play.
func (s *Slice) checkSize() {
	if s.pods > s.index.pods/2 {
		s.needWhole("more than half of its pods would be in the slice")
	}
}

// add adds some parts, with all that they need. It passes over nil.
func (s *Slice) add(parts ...*part) {
	for _, p := range parts {
		if p != nil && !s.played.Has(p) {
			s.played.Insert(p)
			s.pods += p.pods
			s.add(p.needs...)
		}
	}
}

// addNamespace adds all that is in a namespace, which may be nil.
func (s *Slice) addNamespace(n *namespace) {
	if n != nil {
		s.add(n.rest)
		s.add(n.applications...)
	}
}

// addWrittenNamespace adds a namespace in which the next pod of any workload may be tried, and all that it has to do
// with directly. It may be nil.
func (s *Slice) addWrittenNamespace(n *namespace) {
	if n == nil {
		return
	}
	s.addSurroundings(n)
	s.addWithNeighbours(n.rest)
	for _, application := range n.applications {
		s.addWithNeighbours(application)
	}
	for _, other := range n.grantsTo {
		s.addNamespace(other)
	}
}

func (s *Slice) addWithNeighbours(p *part) {
	s.addWithCallees(p)
	s.add(p.callers...)
}

// addWithCallees adds an application that is going to start pods, with what they will call.
func (s *Slice) addWithCallees(p *part) {
	s.add(p)
	s.add(p.callees...)
}

// addWrittenNodes also adds every CronJob, since its next pod may have been bound for one of the nodes.
func (s *Slice) addWrittenNodes(names []string) {
	for _, name := range names {
		s.addDisturbedNode(s.index.nodes[name])
	}
	if len(names) > 0 {
		for _, cronJob := range s.index.cronJobs {
			s.addWithCallees(cronJob)
		}
	}
}

// addDisturbedNode adds a node whose pods may have to go, and their neighbours that would have to follow them.
// It may be nil.
func (s *Slice) addDisturbedNode(n *node) {
	if n == nil || s.disturbed.Has(n) {
		return
	}
	s.disturbed.Insert(n)
	s.add(n.part)
	for _, pod := range n.pods {
		s.addWithCallees(pod.part)
		if pod.part.isApplication {
			s.addFollowers(pod.part.namespace)
		}
	}
}

// addFollowers adds the applications of a namespace whose pods can go only where certain other pods are.
func (s *Slice) addFollowers(n *namespace) {
	for _, application := range n.applications {
		if application.followsPods {
			s.addWithCallees(application)
		}
	}
}

// addDependents adds all that calls a part, however indirectly, and the routes that lead to those.
func (s *Slice) addDependents(p *part, seen sets.Set[*part]) {
	if p == nil || seen.Has(p) {
		return
	}
	seen.Insert(p)
	s.add(p)
	if p.namespace != nil {
		for _, linked := range p.namespace.routedWith {
			s.addNamespace(linked)
		}
	}
	for _, caller := range p.callers {
		s.addDependents(caller, seen)
	}
}

// addNodes adds the nodes that match, with nothing on them but their DaemonSets' pods.
func (s *Slice) addNodes(matches func(*node) bool) {
	for _, n := range s.index.nodes {
		if matches(n) {
			s.add(n.part)
		}
	}
}

// addSpareNodes adds the nodes on which the scheduler is likeliest to put new pods.
// Few pods tolerate a taint, so nodes that have one are added only if a node of their type is played.
func (s *Slice) addSpareNodes() {
	spares := 0
	for _, nodes := range s.index.nodeTypes {
		isPlayed := slices.ContainsFunc(nodes, func(n *node) bool { return s.played.Has(n.part) })
		if spares < maxSpares && (isPlayed || len(nodes[0].Spec.Taints) == 0) {
			spares += s.addEmptiest(nodes, sparesPerType)
		}
	}
}

// addEmptiest adds up to so many more of the nodes of one type, and returns how many it has added.
func (s *Slice) addEmptiest(nodes []*node, count int) int {
	unplayed := kube.Filter(nodes, func(n *node) bool { return !s.played.Has(n.part) })
	unplayed = unplayed[:min(count, len(unplayed))]
	for _, n := range unplayed {
		s.add(n.part)
	}
	return len(unplayed)
}
