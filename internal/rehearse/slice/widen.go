package slice

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/address"
)

// maxPlays is how often slices of one change are played before the whole cluster is.
const maxPlays = 4

// Widen adds all that a play of the slice has reached. It reports whether that was more than the slice had. The play
// then says nothing of the cluster, and must be repeated. f is nil after a play of the whole cluster.
func (s *Slice) Widen(f *Footprint) bool {
	if s.IsWhole() {
		return false
	}
	had := s.played.Len()
	s.addWantedNodes(f.Needs.Nodes)
	s.addRequested(f.Requests)
	s.addWritten(f)
	s.addNamed(f)
	s.addUsedNodes(f)
	s.needWhole(f.Needs.Whole)
	if s.played.Len() == had { // otherwise the harm may have come only from what the slice lacked
		s.addHarmed(f)
	}
	if !s.IsWhole() && s.played.Len() == had {
		return false
	}
	s.checkSize()
	if s.plays == maxPlays {
		s.needWhole(fmt.Sprintf("the change reached past each of %d slices", maxPlays))
	}
	s.plays++
	return true
}

// addWantedNodes adds the nodes that the scheduler has asked for, and each time more of their types.
func (s *Slice) addWantedNodes(names []string) {
	for _, name := range names {
		n := s.index.nodes[name]
		s.add(n.part)
		s.addEmptiest(s.index.nodeTypes[n.nodeType], 1<<s.plays)
	}
}

// addRequested adds what the whole cluster's answers to some requests would have had.
func (s *Slice) addRequested(requests []Request) {
	x := s.index
	for request := range sets.New(requests...) {
		s.add(x.partOf(kube.Ref{Namespace: request.Namespace}))
		for list := range x.copied.Lists {
			if x.copied.Lists[list].GroupResource() == request.Resource {
				s.addAnswer(list, request)
			}
		}
	}
}

func (s *Slice) addAnswer(list int, request Request) {
	x := s.index
	if request.Name != "" {
		kind := x.copied.Lists[list].GroupKind()
		s.add(x.partOf(kind.Named(request.Namespace, request.Name)))
		return
	}
	// The twin's API server has refused a selector that cannot be parsed, as the cluster's would.
	byLabels, labelErr := labels.Parse(request.LabelSelector)
	byFields, fieldErr := fields.ParseSelector(request.FieldSelector)
	if labelErr != nil || fieldErr != nil {
		return
	}
	for _, o := range x.objects {
		isInScope := o.list == list && (request.Namespace == "" || request.Namespace == o.ref.Namespace)
		if isInScope && byLabels.Matches(labels.Set(o.labels)) && o.mayMatch(byFields) {
			s.add(o.part)
		}
	}
}

// mayMatch is false only if a selector rules an object out by its name, its namespace or its node.
func (o *object) mayMatch(selector fields.Selector) bool {
	known := fields.Set{metav1.ObjectNameField: o.ref.Name, "metadata.namespace": o.ref.Namespace}
	if o.pod != nil {
		known["spec.nodeName"] = o.pod.node
	}
	for field, value := range known {
		if wanted, isExact := selector.RequiresExactMatch(field); isExact && wanted != value {
			return false
		}
	}
	return true
}

func (s *Slice) addWritten(f *Footprint) {
	x := s.index
	if f.BlocksAll {
		s.needWhole("the change could keep any pod from starting")
	}
	writtenIn := sets.New(f.WrittenIn...)
	for _, ref := range f.Written {
		writtenIn.Insert(ref.Namespace)
	}
	for name := range writtenIn {
		if n := x.namespaces[name]; x.onlyEditsWorkloads(f, n) {
			s.addEdited(f, n)
		} else {
			s.addWrittenNamespace(n)
		}
	}
	s.addWrittenNodes(f.WrittenNodes)

	customKinds := sets.New[kube.Kind]()
	for _, ref := range f.Written {
		s.addWrittenObject(ref)
		if ref.GroupKind().IsCustom() {
			customKinds.Insert(ref.GroupKind())
		}
	}
	// What an operator does for one object shows in what it has done for the others.
	for _, o := range x.objects {
		if customKinds.Has(o.ref.GroupKind()) {
			s.add(o.part)
		}
	}
}

func (s *Slice) addWrittenObject(ref kube.Ref) {
	p := s.index.partOf(ref)
	if p == nil || p.namespace == nil {
		if ref.Is(kube.KindDaemonSet) { // it is in a new namespace
			s.addNodes(anyNode)
		}
		return
	}
	// Any application of a namespace may read the rest of it.
	affected := []*part{p}
	if !p.isApplication {
		affected = p.namespace.applications
	}
	switch {
	case slices.ContainsFunc(affected, func(p *part) bool { return p.servesCluster }):
		s.needWhole(fmt.Sprintf("the change writes %s, and any workload may depend on that", ref))
	case ref.Is(kube.KindRole, kube.KindRoleBinding, kube.KindNamespace) && p.namespace.grantsToAll:
		s.needWhole(fmt.Sprintf("the change writes %s, and any workload may have rights from that", ref))
	case ref.Is(kube.KindDaemonSet), slices.ContainsFunc(affected, func(p *part) bool { return p.hasDaemonSet }):
		s.addNodes(anyNode)
	}
}

func anyNode(*node) bool { return true }

// fewNamesakes is how many Services of one name are added when an address with that name leads nowhere.
// Advice names the Service that may have been meant.
const fewNamesakes = 3

// addNamed adds what the written objects refer to.
func (s *Slice) addNamed(f *Footprint) {
	x := s.index
	missing := sets.New[string]()
	for _, service := range x.servicesCalledIn(f) {
		s.add(x.partOf(service))
		if x.byRef[service] == nil && len(f.Reported) > 0 {
			missing.Insert(service.Name)
		}
	}
	for name := range missing {
		isNamesake := func(o *object) bool { return o.ref.Is(kube.KindService) && o.ref.Name == name }
		if namesakes := kube.Filter(x.objects, isNamesake); len(namesakes) <= fewNamesakes {
			for _, o := range namesakes {
				s.add(o.part)
			}
		}
	}
	for _, name := range f.Named {
		s.addNamespace(x.namespaces[name])
	}
	for _, taken := range f.Taken {
		s.add(x.servicesUsing[taken])
	}
}

// servicesCalledIn returns the Services that the addresses of a footprint mean in the whole cluster.
func (x *index) servicesCalledIn(f *Footprint) []kube.Ref {
	var services []kube.Ref
	for _, w := range f.Workloads {
		namespace := w.Object.Namespace
		if x.onlyEditsWorkloads(f, x.namespaces[namespace]) && !slices.Contains(f.Written, w.Object) {
			continue
		}
		for _, dialled := range w.Dialled {
			services = append(services, x.names.ServicesAt(namespace, dialled)...)
		}
	}
	for _, alias := range f.Aliases {
		services = append(services, x.names.ServicesAt("", address.Address{Host: alias})...)
	}
	return services
}

func (s *Slice) addUsedNodes(f *Footprint) {
	x := s.index
	for _, name := range f.BoundTo {
		s.add(x.partOf(kube.KindNode.Named("", name)))
	}
	for _, name := range f.DisturbedNodes {
		s.addDisturbedNode(x.nodes[name])
	}
	s.addNodes(func(n *node) bool {
		return f.AskedAllKubelets || slices.Contains(f.LostZones, n.Labels[corev1.LabelTopologyZone])
	})
	// The scheduler counts only the volumes of the pods that are played.
	for name, claims := range f.NewClaims {
		if n := x.nodes[name]; n != nil && n.claims()+claims > n.volumeLimit() {
			for _, pod := range n.pods {
				s.add(pod.part)
			}
		}
	}
}

// addHarmed adds what may explain the trouble that the play has shown, and what may suffer from it.
func (s *Slice) addHarmed(f *Footprint) {
	x := s.index
	for _, ref := range f.Preexisting {
		if p := x.partOf(ref); p != nil {
			s.addWithCallees(p)
		}
	}
	for _, ref := range f.LackRights { // RoleBindings in other namespaces may give it rights too
		if n := x.namespaces[ref.Namespace]; n != nil {
			s.add(n.related...)
		}
	}
	for _, ref := range slices.Concat(f.Reported, f.Down) {
		if p := x.partOf(ref); p != nil {
			s.addWithNeighbours(p)
			if p.servesCluster {
				s.needWhole(fmt.Sprintf("%s is in trouble, and any workload may depend on it", ref))
			} else if p.hasDaemonSet {
				s.addNodes(anyNode)
			}
		}
	}
	seen := sets.New[*part]()
	for _, ref := range slices.Concat(f.Down, f.CutOff) {
		s.addDependents(x.partOf(ref), seen)
	}
}
