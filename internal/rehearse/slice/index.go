package slice

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// index is a copy of a cluster, sorted into parts. It does not change once it is built.
type index struct {
	copied  *snapshot.Snapshot
	objects []*object
	byRef   map[kube.Ref]*object
	pods    int

	namespaces map[string]*namespace
	nodes      map[string]*node
	// nodeTypes has the nodes of each type, the emptiest first. The types are in the order of their first nodes.
	nodeTypes [][]*node
	// rest has the cluster-scoped objects that are in no other part.
	rest *part
	// always has the parts that every slice has.
	always []*part
	// unsettledNodes has the nodes that are not ready, are under pressure or are being deleted.
	unsettledNodes []*node
	// cronJobs has the applications with a CronJob.
	cronJobs []*part

	// names resolves addresses.
	names traffic.Links
	// servicesUsing has, by cluster IP or node port, the part with the Service that has taken it.
	servicesUsing map[string]*part
}

// part is some objects that are played together.
type part struct {
	// namespace is nil for a node, and for the rest of the cluster.
	namespace *namespace
	pods      int
	// needs has the parts that it cannot be played without.
	needs []*part
	// callees has the parts with the Services that it calls, and callers the parts that call its own.
	callees, callers []*part

	isApplication, hasDaemonSet bool
	// servesCluster is set for an application that any other may depend on, with nothing to show it.
	servesCluster bool
	// followsPods is set for an application whose pods can go only where certain other pods are.
	followsPods bool
}

// namespace has the parts of one namespace.
type namespace struct {
	name string
	// rest has the Namespace, and its objects that are in no application.
	rest         *part
	applications []*part
	// grantsTo has the namespaces that its RoleBindings name.
	grantsTo []*namespace
	// routedWith has the namespaces that its objects of Gateway API name, and those whose objects name it.
	routedWith []*namespace
	// related has the parts of other namespaces with a RoleBinding, a volume or a custom resource that names it.
	// It also has the rest of each namespace that its own labels name, as Flux's do that of their Kustomization.
	related []*part
	// selectors has those of its Services and PodDisruptionBudgets.
	selectors []selector
	// grantsToAll is set if one of its RoleBindings is for the ServiceAccounts of all namespaces.
	grantsToAll bool
}

// workloadKinds has the kinds that make an application of the objects that they are joined with.
var workloadKinds = []kube.Kind{
	kube.KindPod, kube.KindDeployment, kube.KindReplicaSet, kube.KindReplicationController, kube.KindStatefulSet,
	kube.KindDaemonSet, kube.KindJob, kube.KindCronJob,
}

func newIndex(copied *snapshot.Snapshot, assumed assumptions.File) (*index, error) {
	objects, err := readObjects(copied)
	if err != nil {
		return nil, err
	}
	x := &index{
		copied: copied, objects: objects, byRef: make(map[kube.Ref]*object, len(objects)),
		namespaces: map[string]*namespace{}, nodes: map[string]*node{}, rest: &part{},
	}
	for _, o := range objects {
		x.byRef[o.ref] = o
	}
	state, err := x.state()
	if err != nil {
		return nil, err
	}
	x.joinObjects(state)
	x.makeParts()
	x.addPods()
	x.sortNodes(assumed)
	x.linkCalls(state, assumed.Dependencies)
	x.linkNamespaces()
	x.findInfrastructure(state)
	x.findUnsettled(state)
	x.findExamples(state)
	x.dropValues()
	return x, nil
}

// state returns the cluster as the dependency graph reads it, with one pod for each revision of each workload.
func (x *index) state() (*observe.State, error) {
	type revision struct {
		controller kube.Ref
		hash       string
		group      *podGroup
	}
	type example struct {
		of    *object
		whole metav1.Object
	}
	var values []metav1.Object
	var examples []*example
	seen := map[revision]bool{}
	for _, o := range x.objects {
		if o.pod == nil {
			values = append(values, o.value)
			continue
		}
		key := revision{kube.ControllerOf(o.value), o.labels[appsv1.ControllerRevisionHashLabelKey], o.pod.group}
		isUnlikeOthers := key.controller.IsZero() || key.controller.GroupKind().IsCustom()
		if isUnlikeOthers || !seen[key] {
			seen[key] = true
			examples = append(examples, &example{of: o})
		}
	}
	err := onAllCores(examples, func(e *example) (err error) {
		e.whole, err = x.copied.Lists[e.of.list].Decode(e.of.raw)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, e := range examples {
		values = append(values, e.whole)
	}
	return observe.NewState(x.copied.Taken, slices.Values(values)), nil
}

// makeParts gives each object its part. Of joined objects, the one that comes first in these passes decides it.
func (x *index) makeParts() {
	assign := func(decides func(*object) bool, partFor func(*object) *part) {
		for _, o := range x.objects {
			if root := o.root(); root.part == nil && decides(o) {
				root.part = partFor(o)
			}
		}
	}
	is := func(kinds ...kube.Kind) func(*object) bool {
		return func(o *object) bool { return o.ref.Is(kinds...) }
	}
	isNamespaced := func(o *object) bool { return o.ref.Namespace != "" }
	isEvent := func(o *object) bool { return x.copied.Lists[o.list].IsEvent() }
	restOfNamespace := func(o *object) *part { return x.addNamespace(o.ref.Namespace).rest }

	assign(isNode, x.addNode)
	assign(is(workloadKinds...), x.addApplication)
	assign(is(kube.KindResourceQuota), x.addQuota)
	assign(is(kube.KindNamespace), func(o *object) *part { return x.addNamespace(o.ref.Name).rest })
	assign(func(o *object) bool { return isNamespaced(o) && !isEvent(o) }, restOfNamespace)
	assign(func(o *object) bool { return !isNamespaced(o) }, func(*object) *part { return x.rest })
	assign(isEvent, restOfNamespace)
	for _, o := range x.objects {
		o.part = o.root().part
	}
}

func (x *index) addNamespace(name string) *namespace {
	if x.namespaces[name] == nil {
		n := &namespace{name: name}
		n.rest = &part{namespace: n}
		x.namespaces[name] = n
	}
	return x.namespaces[name]
}

func (x *index) addApplication(o *object) *part {
	n := x.addNamespace(o.ref.Namespace)
	application := &part{namespace: n, isApplication: true, needs: []*part{n.rest}}
	n.applications = append(n.applications, application)
	return application
}

// addQuota has a namespace's applications played all together, since the quota's controller counts what they use.
func (x *index) addQuota(o *object) *part {
	others := slices.Clone(x.addNamespace(o.ref.Namespace).applications)
	quota := x.addApplication(o)
	quota.needs = append(quota.needs, others...)
	for _, application := range others {
		application.needs = append(application.needs, quota)
	}
	return quota
}

// addPods counts the pods, and ties each to its node.
func (x *index) addPods() {
	for _, o := range x.objects {
		if measured, ok := o.value.(*metrics.PodMetrics); ok {
			x.addMemory(measured)
		}
		if o.pod == nil {
			continue
		}
		x.pods++
		o.part.pods++
		if n := x.nodes[o.pod.node]; n != nil {
			n.pods = append(n.pods, o)
			o.part.needs = appendNew(o.part.needs, n.part)
		}
	}
}

func (x *index) addMemory(measured *metrics.PodMetrics) {
	if pod := x.byRef[kube.KindPod.Of(measured)]; pod != nil {
		for _, c := range measured.Containers {
			pod.pod.memory += c.Usage.Memory().Value()
		}
	}
}

// dropValues frees the decoded objects, but for those that a twin is told of when they are left out.
func (x *index) dropValues() {
	for _, o := range x.objects {
		switch value := o.value.(type) {
		case *corev1.Node, *corev1.Namespace, *storagev1.CSINode:
		case *corev1.Secret:
			if value.Type != corev1.SecretTypeDockerConfigJson && value.Type != corev1.SecretTypeDockercfg {
				o.value = nil
			}
		default:
			o.value = nil
		}
	}
}

// partOf returns the part that has an object. For a namespaced one that does not exist, that is the rest of its
// namespace. It is nil if there is none.
func (x *index) partOf(ref kube.Ref) *part {
	if o := x.byRef[ref]; o != nil {
		return o.part
	}
	if n := x.namespaces[ref.Namespace]; n != nil {
		return n.rest
	}
	return nil
}

// appendNew appends an item unless it is nil, or one of the last few. That keeps most repeats out of a long list.
func appendNew[T any](list []*T, item *T) []*T {
	const lookedAt = 32
	if item == nil || slices.Contains(list[max(0, len(list)-lookedAt):], item) {
		return list
	}
	return append(list, item)
}
