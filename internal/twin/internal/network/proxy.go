package network

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

// proxyRules is what a node's proxy has written down of Services.
type proxyRules struct {
	services []*corev1.Service
	slices   []*discoveryv1.EndpointSlice
}

func (f *Fabric) currentRules() *proxyRules {
	services, _ := f.services.List(labels.Everything())
	endpointSlices, _ := f.slices.List(labels.Everything())
	return &proxyRules{services, endpointSlices}
}

func (s *Stack) proxyRules() *proxyRules {
	s.fabric.mu.Lock()
	stale := s.node.staleRules
	s.fabric.mu.Unlock()
	if stale != nil {
		return stale
	}
	return s.fabric.currentRules()
}

func (r *proxyRules) slicesOf(service *corev1.Service) []*discoveryv1.EndpointSlice {
	return slices.DeleteFunc(slices.Clone(r.slices), func(s *discoveryv1.EndpointSlice) bool {
		return s.Namespace != service.Namespace || s.Labels[discoveryv1.LabelServiceName] != service.Name
	})
}

// destination is where a packet goes once a proxy's rules have had their say.
type destination struct {
	ip    netip.Addr
	port  Port
	isAPI bool
}

// translate picks an endpoint if the address is a Service's.
func (s *Stack) translate(ip netip.Addr, port Port) (destination, error) {
	proxy, isNode := s.node, false
	if target := s.fabric.stackAt(ip); target != nil {
		if proxy, isNode = target, true; target.pod != nil || target.isDown() {
			return destination{ip: ip, port: port}, nil
		}
	}
	rules := proxy.proxyRules()
	for _, service := range rules.services {
		for _, p := range service.Spec.Ports {
			switch {
			case p.Protocol != port.Protocol:
			case isNode && p.NodePort == port.Number:
				return s.pickEndpoint(service, p, rules, proxy, service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && proxy != s.node)
			case p.Port == port.Number && hasAddress(service, ip):
				// From within the cluster, an external address leads to any endpoint whatever the policies.
				internal := slices.Contains(service.Spec.ClusterIPs, ip.String())
				return s.pickEndpoint(service, p, rules, proxy, internal && ptr.Deref(service.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal)
			}
		}
	}
	// A Service's address is no machine's, and nothing but a rule answers on it.
	if !isNode && slices.ContainsFunc(s.fabric.currentRules().services, func(service *corev1.Service) bool { return hasAddress(service, ip) }) {
		return destination{}, ErrDropped
	}
	return destination{ip: ip, port: port}, nil
}

func hasAddress(service *corev1.Service, ip netip.Addr) bool {
	address := ip.String()
	return slices.Contains(service.Spec.ClusterIPs, address) || slices.Contains(service.Spec.ExternalIPs, address) ||
		slices.ContainsFunc(service.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) bool { return i.IP == address })
}

// pickEndpoint chooses among a port's ready endpoints. With local set, only those on the proxy's own node will do.
func (s *Stack) pickEndpoint(service *corev1.Service, port corev1.ServicePort, rules *proxyRules, proxy *Stack, local bool) (destination, error) {
	backends := kube.Backends(port, rules.slicesOf(service))
	if len(backends) == 0 {
		return destination{}, syscall.ECONNREFUSED
	}
	backends = slices.DeleteFunc(backends, func(b kube.Backend) bool {
		return len(b.Addresses) == 0 || local && ptr.Deref(b.NodeName, "") != proxy.name
	})
	if len(backends) == 0 {
		return destination{}, ErrDropped
	}
	slices.SortFunc(backends, func(a, b kube.Backend) int { return slices.Compare(a.Addresses, b.Addresses) })
	choice := rand.IntN(len(backends))
	if service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		choice = int(s.IPs[0].As16()[15]) % len(backends)
	}
	ip, err := netip.ParseAddr(backends[choice].Addresses[0])
	if err != nil {
		return destination{}, syscall.ECONNREFUSED
	}
	isAPI := service.Namespace == metav1.NamespaceDefault && service.Name == "kubernetes"
	return destination{ip, Port{port.Protocol, backends[choice].Port}, isAPI}, nil
}
