package traffic

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/address"
	"github.com/kubedry/kubedry/internal/network"
)

// Options says what is known of a cluster besides its objects.
type Options struct {
	Assumed assumptions.Dependencies
	// Misses reports whether the states may lack objects of a kind in a namespace, or at the cluster's scope if the
	// namespace is empty. What may be there is taken to work. If Misses is nil, the states lack nothing.
	Misses func(kind kube.Kind, namespace string) bool
	// RealAddresses is set if the API server has the address and the port that it has in the real cluster.
	RealAddresses bool
}

// MissesOf returns Options.Misses for a copy of a cluster. A dump with no object of a kind may have left it out.
func MissesOf(gaps snapshot.Gaps) func(kube.Kind, string) bool {
	return func(kind kube.Kind, namespace string) bool {
		if !kind.IsCustom() {
			return gaps.MayHide(kind, namespace)
		}
		resource, _ := meta.UnsafeGuessKindToResource(schema.GroupKind(kind).WithVersion(""))
		_, found := gaps.ForResource(resource.GroupResource(), namespace)
		return found
	}
}

// cluster is one state of a cluster on the simulated network.
// Its indexes are made when they are first needed, so a state in which few edges are tried costs little.
type cluster struct {
	*observe.State
	*shared
	// before is the cluster before the change. That one points to itself.
	before *cluster
	fabric *network.Fabric

	serviceAt func() map[netip.Addr][]*corev1.Service
	directory func() address.Directory
	access    func() *graph.Access
	dns       func() *clusterDNS
	// enforcesPolicies reports whether the network applies NetworkPolicies.
	enforcesPolicies func() bool

	endpointSlices map[*corev1.Service][]*discoveryv1.EndpointSlice
	slicesIn       map[string]map[string][]*discoveryv1.EndpointSlice
	backends       map[*corev1.Service][]kube.Ref
	undeclared     map[workloadPort]bool
	controllers    map[class][]*observe.Workload
	nodes          map[string]*network.Stack
	attached       sets.Set[*corev1.Service]
	madeUp         map[types.UID]netip.Addr
	answers        map[query][]netip.Addr
	// queriesAllowedBy has the pods that have reached the name server, with the policies that let them.
	queriesAllowedBy map[*corev1.Pod][]kube.Ref
}

// shared is what the states of one cluster have in common.
type shared struct {
	Options
	finder graph.CallFinder
	// started has the addresses that each pod was given when it started.
	started map[podStart]*[]graph.Call
	// isOnlyState is set if there is no state before, which would show what has been working.
	isOnlyState bool
}

// newCluster puts a state on the network. before is nil for the first state.
func newCluster(s *observe.State, common *shared, before *cluster) *cluster {
	c := &cluster{
		State:            s,
		shared:           common,
		endpointSlices:   map[*corev1.Service][]*discoveryv1.EndpointSlice{},
		slicesIn:         map[string]map[string][]*discoveryv1.EndpointSlice{},
		backends:         map[*corev1.Service][]kube.Ref{},
		undeclared:       map[workloadPort]bool{},
		controllers:      map[class][]*observe.Workload{},
		nodes:            map[string]*network.Stack{},
		attached:         sets.New[*corev1.Service](),
		madeUp:           map[types.UID]netip.Addr{},
		answers:          map[query][]netip.Addr{},
		queriesAllowedBy: map[*corev1.Pod][]kube.Ref{},
	}
	c.before = cmp.Or(before, c)
	c.fabric = network.NewFabric(objects{c}, network.Server{}, false)
	c.serviceAt = sync.OnceValue(c.indexAddresses)
	c.directory = sync.OnceValue(c.indexNames)
	c.access = sync.OnceValue(func() *graph.Access { return graph.NewAccess(s) })
	c.dns = sync.OnceValue(c.findDNS)
	c.enforcesPolicies = sync.OnceValue(c.mayEnforcePolicies)
	return c
}

func (c *cluster) misses(kind kube.Kind, namespace string) bool {
	return c.Misses != nil && c.Misses(kind, namespace)
}

// missesService reports whether a Service, or the pods behind it, may be there unseen.
func (c *cluster) missesService(service kube.Ref) bool {
	namespace := service.Namespace
	hasPods := len(observe.InNamespace(c.before.Pods, namespace)) > 0 || len(observe.InNamespace(c.Pods, namespace)) > 0
	return c.misses(kube.KindService, namespace) && !c.directory().Has(service) ||
		c.misses(kube.KindPod, namespace) && !hasPods
}

func (c *cluster) service(ref kube.Ref) *corev1.Service {
	return observe.Find(c.Services, ref.Namespace, ref.Name)
}

func (c *cluster) indexAddresses() map[netip.Addr][]*corev1.Service {
	index := map[netip.Addr][]*corev1.Service{}
	for _, service := range c.Services {
		for _, text := range network.ServiceAddresses(service) {
			if ip, err := netip.ParseAddr(text); err == nil {
				index[ip] = append(index[ip], service)
			}
		}
	}
	return index
}

// indexNames has the names from before the change too, so that a name stays that of a Service when the Service goes.
func (c *cluster) indexNames() address.Directory {
	directory := address.NewDirectory()
	directory.Domain = c.dns().domain
	for _, s := range []*observe.State{c.before.State, c.State} {
		for _, service := range s.Services {
			directory.AddService(kube.KindService.Of(service))
		}
		for _, namespace := range s.Namespaces {
			directory.AddNamespace(namespace.Name)
		}
	}
	return directory
}

// backendsOf returns the workloads whose pods a Service selects, or would select if they had any. service may be nil.
func (c *cluster) backendsOf(service *corev1.Service) []kube.Ref {
	if found, isKnown := c.backends[service]; isKnown || service == nil {
		return found
	}
	var found []kube.Ref
	for _, pod := range c.endpointPods(service) {
		found = append(found, c.WorkloadOf(pod))
	}
	for _, w := range c.WorkloadsIn(service.Namespace) {
		if !w.Task && kube.ServiceSelects(service, w.Template.Labels) {
			found = append(found, w.Object)
		}
	}
	c.backends[service] = union(nil, found)
	return c.backends[service]
}

// node returns the stack of a node. One that is not known gets an address that no cluster uses.
func (c *cluster) node(name string) *network.Stack {
	if c.nodes[name] == nil {
		var ips []string
		if node := c.Node(name); node != nil {
			for _, a := range node.Status.Addresses {
				if a.Type == corev1.NodeInternalIP {
					ips = append(ips, a.Address)
				}
			}
		}
		ips = append(ips, c.madeUpAddress(types.UID("node/"+name)).String())
		c.nodes[name] = c.fabric.AddNode(name, ips, func() bool { return true })
	}
	return c.nodes[name]
}

// madeUpAddress returns an address of the reserved range 240.0.0.0/4, for something that has none.
func (c *cluster) madeUpAddress(of types.UID) netip.Addr {
	if !c.madeUp[of].IsValid() {
		n := len(c.madeUp) + 1
		c.madeUp[of] = netip.AddrFrom4([4]byte{240, byte(n >> 16), byte(n >> 8), byte(n)})
	}
	return c.madeUp[of]
}

func (c *cluster) addressOf(pod *corev1.Pod) netip.Addr {
	if ip, err := netip.ParseAddr(pod.Status.PodIP); err == nil {
		return ip
	}
	return c.madeUpAddress(pod.UID)
}

// clientOf returns a pod as a client of the network.
func (c *cluster) clientOf(pod *corev1.Pod) network.Client {
	ip := c.addressOf(pod)
	if pod.Status.PodIP == "" { // it will get an address among those of the other pods
		if i := slices.IndexFunc(c.Pods, hasOwnAddress); i >= 0 {
			ip = c.addressOf(c.Pods[i])
		}
	}
	return network.Client{Stack: c.node(pod.Spec.NodeName).ClientOnly(pod, ip), OnGuess: func(string) {}}
}

func hasOwnAddress(pod *corev1.Pod) bool { return pod.Status.PodIP != "" && !pod.Spec.HostNetwork }

// attach puts the pods behind a Service on the network. Each takes any connection: cluster.listens decides the rest.
func (c *cluster) attach(service *corev1.Service) {
	if c.attached.Has(service) {
		return
	}
	c.attached.Insert(service)
	anyPort := network.Server{Accepts: func(network.Port) bool { return true }}
	for _, pod := range c.endpointPods(service) {
		ips := []string{c.addressOf(pod).String()}
		for _, ip := range pod.Status.PodIPs {
			ips = append(ips, ip.IP)
		}
		c.node(pod.Spec.NodeName).AddPod(pod, ips).Listen(context.Background(), anyPort)
	}
}

// objects shows a cluster to package network.
type objects struct{ c *cluster }

func (o objects) Services() []*corev1.Service                { return o.c.Services }
func (o objects) ServicesAt(ip netip.Addr) []*corev1.Service { return o.c.serviceAt()[ip] }

func (o objects) EndpointSlicesOf(service *corev1.Service) []*discoveryv1.EndpointSlice {
	return o.c.slicesOf(service)
}

func (o objects) Service(namespace, name string) *corev1.Service {
	return observe.Find(o.c.Services, namespace, name)
}

func (o objects) Pod(namespace, name string) *corev1.Pod {
	return observe.Find(o.c.Pods, namespace, name)
}

func (o objects) ConfigMap(namespace, name string) *corev1.ConfigMap {
	return observe.Find(o.c.ConfigMaps, namespace, name)
}

func (o objects) Namespace(name string) *corev1.Namespace {
	if o.c.misses(kube.KindNamespace, "") { // the state has one that was made up, with no labels
		return nil
	}
	return observe.Find(o.c.Namespaces, "", name)
}

func (o objects) NetworkPolicies(namespace string) []*networkingv1.NetworkPolicy {
	return observe.InNamespace(o.c.NetworkPolicies, namespace)
}
