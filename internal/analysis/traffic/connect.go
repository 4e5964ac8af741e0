package traffic

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/address"
	"github.com/kubedry/kubedry/internal/network"
)

// maxAliases ends a ring of Services of the type ExternalName.
const maxAliases = 8

// dialled is an address with what it means to its caller.
type dialled struct {
	address.Address
	address.Target
}

func (c *cluster) dialledBy(namespace string, a address.Address) dialled {
	if ip, isIP := a.IP(); isIP {
		for _, service := range slices.Concat(c.serviceAt()[ip], c.before.serviceAt()[ip]) {
			return dialled{a, address.Target{Service: kube.KindService.Of(service)}}
		}
	}
	return dialled{a, c.directory().TargetOf(a, namespace)}
}

// connect tries a connection from a pod, as nc would make it: the name is looked up, and the address dialled.
func (c *cluster) connect(pod *corev1.Pod, to dialled) outcome {
	from := client{name: c.nameOf(pod), pod: pod}
	if ip, isIP := to.IP(); isIP {
		return c.connectToIP(from, to, ip)
	}
	query := c.reachNameServer(from)
	result := c.connectToName(from, to, maxAliases)
	// A name or a port that no Service has leads nowhere, whatever else is in the way.
	if query.failure != nil && !result.failsAt(NoService) && !result.failsAt(NoPort) {
		return query
	}
	result.allowedBy = union(result.allowedBy, query.allowedBy)
	return result
}

func (c *cluster) connectToIP(from client, to dialled, ip netip.Addr) outcome {
	if to.Service.IsZero() {
		return c.leaveCluster(from, to.Address, network.HostAt(ip), peerAt(netip.PrefixFrom(ip, ip.BitLen()).String()))
	}
	service := c.service(to.Service)
	switch {
	case service == nil:
		return failed(noService(to.Service))
	case !slices.Contains(c.serviceAt()[ip], service):
		return failed(Failure{
			Hop:     AddressLost,
			At:      to.Service,
			Message: fmt.Sprintf("it no longer has the address %s", ip),
			Advice:  "Call it by its name, or keep the address in its spec.",
		})
	}
	return c.connectToPorts(from, service, to.Port, []netip.Addr{ip})
}

func (c *cluster) connectToName(from client, to dialled, aliasesLeft int) outcome {
	if to.Service.IsZero() {
		return c.leaveCluster(from, to.Address, network.UnknownHost, peerOfAnyHost)
	}
	if c.missesService(to.Service) {
		return outcome{}
	}
	service := c.service(to.Service)
	if service != nil && !c.asksClusterDNS(from.pod) {
		return failed(c.asksOtherServers(from))
	}
	if service != nil && service.Spec.Type == corev1.ServiceTypeExternalName {
		if aliasesLeft == 0 {
			return failed(Failure{
				Hop:     NameNotResolved,
				At:      to.Service,
				Message: "it is in a ring of Services of the type ExternalName",
				Advice:  "Give it an externalName that does not lead back to it.",
			})
		}
		alias := to.Address
		alias.Host = strings.TrimSuffix(service.Spec.ExternalName, ".")
		target := dialled{Address: alias}
		if strings.Contains(alias.Host, ".svc.") { // an alias is looked up in no search domain
			target = c.dialledBy(from.pod.Namespace, alias)
		}
		return c.connectToName(from, target, aliasesLeft-1)
	}
	if service != nil && c.hasUnseenEndpoints(service) {
		return outcome{}
	}

	ips := c.lookUp(from.pod, to.Host)
	switch {
	case len(ips) == 0 && service == nil:
		return failed(noService(to.Service))
	case len(ips) == 0:
		return failed(c.unresolved(from, to.Host, to.Target))
	}
	if answered := c.serviceAt()[ips[0]]; len(answered) > 0 { // the Corefile may rewrite one name to another
		service, ips = answered[0], ips[:1]
	}
	if service == nil {
		return outcome{}
	}
	result := c.connectToPorts(from, service, to.Port, ips)
	// Only its pods can tell that a headless Service has no such port, as for the image redis:7.
	wanted := intstr.FromInt32(to.Port)
	_, hasPort := kube.FindServicePort(service, wanted)
	if result.failsAt(NotListening) && to.Port != 0 && !hasPort && to.Confidence < address.Certain {
		return failed(noPort(service, wanted))
	}
	return result
}

// connectToPorts dials the addresses of a Service. The caller is taken to speak the protocol that the port had before
// the change. If it is given no port, it uses its own default, which is taken to be one that the Service had then.
func (c *cluster) connectToPorts(from client, service *corev1.Service, port int32, ips []netip.Addr) outcome {
	old := c.before.service(kube.KindService.Of(service))
	known := cmp.Or(old, service)
	c.attach(service)
	dialler := c.clientOf(from.pod)
	dial := func(numbers []int32) outcome {
		var outcomes []outcome
		for _, number := range numbers {
			var paths []network.Path
			for _, ip := range ips {
				paths = append(paths, c.trace(dialler, from.pod, ip, portSpokenTo(number, known, service))...)
			}
			outcomes = append(outcomes, c.outcomeOf(from, service, number, paths))
		}
		return best(outcomes)
	}
	if port != 0 {
		return dial([]int32{port})
	}
	likely, all := defaultPorts(known)
	if len(all) == 0 {
		return outcome{}
	}
	result := dial(likely)
	if result.failsAt(NotListening) && (old == nil || c.isOnlyState) { // nothing shows that the guess ever worked
		return best([]outcome{result, dial(all)})
	}
	return result
}

// portSpokenTo adds to a port's number the protocol that it has in the first of some Services.
func portSpokenTo(number int32, services ...*corev1.Service) network.Port {
	isForQueries := func(port corev1.ServicePort) bool { return portOf(port, port.Port) == dnsQuery }
	for _, service := range services {
		if number == network.DNSPort && slices.ContainsFunc(service.Spec.Ports, isForQueries) {
			return dnsQuery
		}
		if declared, found := kube.FindServicePort(service, intstr.FromInt32(number)); found {
			return portOf(declared, number)
		}
	}
	return network.TCP(number)
}

// trace returns the paths to an address, less the obstacles that rest on what is not known.
func (c *cluster) trace(dialler network.Client, pod *corev1.Pod, ip netip.Addr, port network.Port) []network.Path {
	if hasOwnAddress(pod) && pod.Status.PodIP == ip.String() { // no policy stands between a pod and itself
		return []network.Path{{Pod: pod, Port: port}}
	}
	paths := dialler.Trace(ip, port)
	if paths[0].Obstacle == network.NoLocalEndpoint && pod.Spec.NodeName == "" {
		return []network.Path{{Port: port}}
	}
	return paths
}

// defaultPorts returns the ports that a caller of a Service may dial if it is given none.
// The likely ones are those that are not named as being for monitoring.
func defaultPorts(service *corev1.Service) (likely, all []int32) {
	for _, port := range service.Spec.Ports {
		numbers := []int32{port.Port}
		if target := port.TargetPort.IntVal; isHeadless(service) && target != 0 && target != port.Port {
			numbers = append(numbers, target) // nothing maps the one to the other
		}
		all = append(all, numbers...)
		if !isForMonitoring(port.Name) {
			likely = append(likely, numbers...)
		}
	}
	if len(likely) == 0 {
		return all, all
	}
	return likely, all
}

// leaveCluster tries a connection to a host outside the cluster, as far as the pod's egress policies.
func (c *cluster) leaveCluster(from client, to address.Address, host network.Peer, peer *policyPeer) outcome {
	port := network.TCP(cmp.Or(to.Port, network.AnyPort))
	decision := c.fabric.Policies().Egress(from.pod, host, port)
	if decision.Obstacle == network.NoObstacle {
		return outcome{allowedBy: decision.Policies}
	}
	asUDP := network.Port{Protocol: corev1.ProtocolUDP, Number: to.Port}
	if !to.Web && c.fabric.Policies().Egress(from.pod, host, asUDP).Obstacle == network.NoObstacle {
		return outcome{}
	}
	return failed(c.egressDenied(from.pod, decision.Policies, "a host outside the cluster", peer, port))
}

// APIServerService is the Service by which pods reach the API server.
var APIServerService = kube.KindService.Named(metav1.NamespaceDefault, "kubernetes")

// connectToAPIServer tries a pod's way to the API server, which is outside the pod network.
func (c *cluster) connectToAPIServer(pod *corev1.Pod) outcome {
	type endpoint struct {
		host network.Peer
		port int32
	}
	endpoints := []endpoint{{network.UnknownHost, 6443}, {network.UnknownHost, 443}}
	if service := c.service(APIServerService); c.RealAddresses && c.isServing(service) {
		backend := kube.Backends(service.Spec.Ports[0], c.slicesOf(service))[0]
		ip, _ := netip.ParseAddr(backend.Addresses[0]) // without one, any ipBlock may be meant
		endpoints = []endpoint{{network.HostAt(ip), backend.Port}}
	}
	var outcomes []outcome
	for _, to := range endpoints {
		decision := c.fabric.Policies().Egress(pod, to.host, network.TCP(to.port))
		if decision.Obstacle == network.NoObstacle {
			return outcome{allowedBy: decision.Policies}
		}
		denied := c.egressDenied(pod, decision.Policies, "the API server", peerOfAnyone, network.TCP(to.port))
		outcomes = append(outcomes, failed(denied))
	}
	return outcomes[0]
}
