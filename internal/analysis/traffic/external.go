package traffic

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/address"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// isExposed reports whether a Service can be reached from outside the cluster. service may be nil.
func isExposed(service *corev1.Service) bool {
	if service == nil {
		return false
	}
	kind := service.Spec.Type
	return kind == corev1.ServiceTypeLoadBalancer || kind == corev1.ServiceTypeNodePort ||
		len(service.Spec.ExternalIPs) > 0
}

// loadBalancerAddresses returns the IP addresses and host names that a Service's load balancer has.
func loadBalancerAddresses(service *corev1.Service) []string {
	return textfmt.Each(service.Status.LoadBalancer.Ingress, func(ingress corev1.LoadBalancerIngress) string {
		return cmp.Or(ingress.Hostname, ingress.IP)
	})
}

// publicAddress returns what clients outside dial for a port of a Service.
func publicAddress(service *corev1.Service, port corev1.ServicePort) string {
	if hosts := slices.Concat(loadBalancerAddresses(service), service.Spec.ExternalIPs); len(hosts) > 0 {
		return address.Address{Host: hosts[0], Port: port.Port}.String()
	}
	if service.Spec.Type == corev1.ServiceTypeNodePort {
		return fmt.Sprintf("node port %d", port.NodePort)
	}
	return fmt.Sprintf("port %d", port.Port)
}

// tryFromOutside tries each port of a Service that clients outside know, or can come to know.
func (c *cluster) tryFromOutside(ref kube.Ref) []trial {
	old, service := c.before.service(ref), c.service(ref)
	known := service // the Service as its clients know it
	if isExposed(old) {
		known = old
	}
	if !isExposed(known) || c.missesService(ref) {
		return nil
	}
	if service == nil || service.DeletionTimestamp != nil {
		// To delete it was asked for. Its clients are left behind only if it lives on under another name.
		if service = c.successorOf(known); service == nil {
			return nil
		}
	}
	var trials []trial
	for _, port := range known.Spec.Ports {
		host := publicAddress(known, port)
		t := trial{
			Edge: Edge{Kind: report.External, To: ref, Address: host, Host: host, Backends: c.backendsOf(service)},
			id:   edgeID{kind: report.External, to: ref, port: fmt.Sprint(port.Port, port.Protocol)},
		}
		trials = append(trials, t.with(c.connectFromOutside(known, service, port)))
	}
	return trials
}

// successorOf returns a new Service that exposes the same workloads as one that is gone, or nil.
func (c *cluster) successorOf(old *corev1.Service) *corev1.Service {
	backends := c.before.backendsOf(old)
	for _, service := range observe.InNamespace(c.Services, old.Namespace) {
		isNew := c.before.service(kube.KindService.Of(service)) == nil
		if isNew && isExposed(service) && len(backends) > 0 && slices.Equal(c.backendsOf(service), backends) {
			return service
		}
	}
	return nil
}

// connectFromOutside tries a port as it is known, on the Service as it is.
func (c *cluster) connectFromOutside(known, service *corev1.Service, knownPort corev1.ServicePort) outcome {
	if lost := lostAddress(known, service); lost != nil {
		return outcome{failure: lost}
	}
	byNodePort := known.Spec.Type == corev1.ServiceTypeNodePort && len(known.Spec.ExternalIPs) == 0
	samePort := func(old corev1.ServicePort) int {
		return slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
			isSame := port.Port == old.Port && !byNodePort || port.NodePort == old.NodePort && byNodePort
			return isSame && port.Protocol == old.Protocol
		})
	}
	i := samePort(knownPort)
	if i < 0 {
		lost := addressLost(known, "it no longer has "+publicAddress(known, knownPort))
		if slices.ContainsFunc(known.Spec.Ports, func(other corev1.ServicePort) bool { return samePort(other) >= 0 }) {
			lost.Tolerable = "It keeps its other ports, so this one may be meant to go"
		}
		return outcome{failure: lost}
	}
	outside := c.outsideClient(network.UnknownHost, "clients outside")
	result := c.connectToEndpoints(outside, service, service.Spec.Ports[i])
	if result.failure == nil {
		result.failure = c.localTrafficFailure(service, service.Spec.Ports[i])
	}
	return result
}

func (c *cluster) outsideClient(peer network.Peer, name string) client {
	return client{name: name, peer: peerOfAnyone, admit: func(server *corev1.Pod, port network.Port) network.Decision {
		return c.fabric.Policies().Ingress(server, peer, port)
	}}
}

func addressLost(service *corev1.Service, message string) *Failure {
	return &Failure{
		Hop:     AddressLost,
		At:      kube.KindService.Of(service),
		Message: message,
		Advice: "Update the Service in place, and keep its type, address and ports. " +
			"Or bring up the new address first, and move DNS and clients to it.",
	}
}

// lostAddress compares a Service's external IPs and load balancer with those that it had.
func lostAddress(old, service *corev1.Service) *Failure {
	for _, ip := range old.Spec.ExternalIPs {
		if !slices.Contains(service.Spec.ExternalIPs, ip) {
			return addressLost(old, "it no longer has the external IP "+ip)
		}
	}
	had := loadBalancerAddresses(old)
	if old.Spec.Type != corev1.ServiceTypeLoadBalancer || len(had) == 0 {
		return nil
	}
	chosen := chosenAddress(service)
	keepsAddress := chosen != "" && chosen == chosenAddress(old) || slices.Contains(strings.Split(chosen, ","), had[0])
	switch {
	case service.Spec.Type != corev1.ServiceTypeLoadBalancer:
		return addressLost(old, fmt.Sprintf("its type becomes %s, so its load balancer is deleted", service.Spec.Type))
	case keepsAddress:
		return nil
	case service.UID != old.UID:
		return addressLost(old, "it is deleted and created again, so its load balancer gives up the address "+had[0])
	case chosen != "":
		lost := addressLost(old, fmt.Sprintf("its load balancer moves from %s to %s", had[0], chosen))
		lost.Tolerable = "The change chooses the new address itself"
		return lost
	}
	return nil
}

func chosenAddress(service *corev1.Service) string {
	return cmp.Or(service.Spec.LoadBalancerIP, products.ChosenAddress(service.Annotations))
}

// localTrafficFailure applies an externalTrafficPolicy of Local, under which a node without an endpoint drops packets.
// A load balancer's health checks avoid such nodes.
func (c *cluster) localTrafficFailure(service *corev1.Service, port corev1.ServicePort) *Failure {
	if service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
		return nil
	}
	withEndpoint := sets.New[string]()
	for _, backend := range kube.Backends(port, c.slicesOf(service)) {
		withEndpoint.Insert(ptr.Deref(backend.NodeName, ""))
	}
	balanced := kube.Filter(c.AllNodes(), func(node *corev1.Node) bool {
		return !labels.Set(node.Labels).Has(corev1.LabelNodeExcludeBalancers)
	})
	serving := kube.Filter(balanced, func(node *corev1.Node) bool { return withEndpoint.Has(node.Name) })
	f := &Failure{
		Hop:    TrafficPolicy,
		At:     kube.KindService.Of(service),
		Advice: "Run its pods on the nodes that get the traffic, or set externalTrafficPolicy to Cluster.",
	}
	old := c.before.service(f.At)
	becomesLocal := old != nil && old.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal
	switch {
	case service.Spec.Type == corev1.ServiceTypeLoadBalancer && len(balanced) > 0 && len(serving) == 0:
		f.Message = "its externalTrafficPolicy is Local, and its pods are only on nodes that load balancers leave out"
		return f
	case service.Spec.Type != corev1.ServiceTypeLoadBalancer && becomesLocal && len(serving) < len(balanced):
		f.Message = fmt.Sprintf("its externalTrafficPolicy is Local, and only %d of %d nodes have one of its pods",
			len(serving), len(balanced))
		f.Partial = true
		f.Tolerable = "Its clients may dial only the nodes that have a pod"
		return f
	}
	return nil
}
