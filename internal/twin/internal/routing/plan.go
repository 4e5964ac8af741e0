// Package routing carries a lab's HTTP requests through Ingresses and HTTPRoutes to their backends.
//
// A Planner works out from the cluster's objects what their controllers would do: which proxy has which rules, and
// what each object's status says. A Router then serves that plan on the simulated network. A proxy is either the pods
// of a controller that the cluster has, or a load balancer outside the cluster.
package routing

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
)

// Cluster has the objects that decide where requests go. Its functions return nil for what does not exist.
type Cluster struct {
	IngressClasses []*networkingv1.IngressClass
	Ingresses      []*networkingv1.Ingress

	GatewayClasses, Gateways, HTTPRoutes, ReferenceGrants []*unstructured.Unstructured

	// Pods also has a pod with no status for each workload's template, so that a controller with no pod still counts.
	Pods      []*corev1.Pod
	Services  []*corev1.Service
	Secret    func(namespace, name string) *corev1.Secret
	Namespace func(name string) *corev1.Namespace
}

func (c Cluster) service(named kube.Ref) *corev1.Service {
	i := slices.IndexFunc(c.Services, func(s *corev1.Service) bool { return kube.KindService.Of(s) == named })
	if i < 0 {
		return nil
	}
	return c.Services[i]
}

// Plan is what the controllers of a cluster's routes would do.
type Plan struct {
	proxies []*proxy
	// Ingresses and Resources have the objects whose status has to change, each with its new status.
	Ingresses []*networkingv1.Ingress
	Resources []*unstructured.Unstructured
	Warnings  []Warning
}

// Warning is a controller's complaint about an Ingress.
type Warning struct {
	Ingress         *networkingv1.Ingress
	Reason, Message string
}

// proxy takes the requests for the Ingresses of one class, or for one Gateway.
type proxy struct {
	// addresses has those of its load balancer, if the proxy is outside the cluster.
	addresses []netip.Addr
	// podPorts has the pods that are the proxy, if it is inside. For each of their ports it has the listeners' port.
	podPorts  map[types.UID]map[int32]int32
	listeners []*listener
}

// Planner makes the plans of one cluster, one after another. It remembers the addresses that it has given out.
type Planner struct {
	// IsAsCopied reports whether an object is unchanged since it was copied. Such an object keeps its status.
	IsAsCopied func(metav1.Object) bool
	// RunsForReal reports whether a pod's own program runs. The status of its routes is then left to it.
	RunsForReal func(*corev1.Pod) bool

	// addresses has those of each load balancer, by its IngressClass or Gateway.
	addresses map[kube.Ref][]netip.Addr
	// seen has the kinds of which the cluster has had a class, and the classes whose proxy it has had pods of.
	// What was once there and is now gone is not assumed to be outside the cluster.
	seen sets.Set[kube.Ref]
	// servedInSource has the class names, or "" for none, of the copied Ingresses that had an address.
	servedInSource sets.Set[string]
}

// Plan returns the plan for the cluster's present state.
func (p *Planner) Plan(c Cluster) *Plan {
	if p.addresses == nil {
		p.addresses, p.seen, p.servedInSource = map[kube.Ref][]netip.Addr{}, sets.New[kube.Ref](), sets.New[string]()
	}
	plan := &Plan{}
	p.planIngresses(c, plan)
	p.planGateways(c, plan)
	return plan
}

// hasHadClasses reports whether the cluster has, or has had, a class of a kind. Until then a controller is assumed.
func (p *Planner) hasHadClasses(kind kube.Kind, count int) bool {
	anyClass := kind.Named("", "*")
	if count > 0 {
		p.seen.Insert(anyClass)
	}
	return p.seen.Has(anyClass)
}

// firstAddress is that of the first load balancer. Services get theirs from the lower half of the same range.
var firstAddress = netip.MustParseAddr("198.18.128.1")

// adopt gives a load balancer an address that it had in the source. It ignores one that is no IP address.
func (p *Planner) adopt(owner kube.Ref, address string) {
	if ip, err := netip.ParseAddr(address); err == nil && !slices.Contains(p.addresses[owner], ip) {
		p.addresses[owner] = append(p.addresses[owner], ip)
	}
}

// addressesOf returns the addresses of a load balancer, which gets one if it has none.
func (p *Planner) addressesOf(owner kube.Ref) []netip.Addr {
	if len(p.addresses[owner]) == 0 {
		taken := sets.New[netip.Addr]()
		for _, addresses := range p.addresses {
			taken.Insert(addresses...)
		}
		free := firstAddress
		for taken.Has(free) {
			free = free.Next()
		}
		p.addresses[owner] = []netip.Addr{free}
	}
	return p.addresses[owner]
}

// oldestFirst returns objects in the order in which they win a conflict.
func oldestFirst[T metav1.Object](objects []T) []T {
	return slices.SortedFunc(slices.Values(objects), func(a, b T) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
			cmp.Compare(a.GetNamespace()+"/"+a.GetName(), b.GetNamespace()+"/"+b.GetName()))
	})
}
