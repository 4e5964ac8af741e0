package traffic

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/address"
	"github.com/kubedry/kubedry/internal/kube/corefile"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/network"
)

// unprivilegedDNSPort is the port of name servers that do not run as root, such as OpenShift's.
const unprivilegedDNSPort = 5353

var dnsQuery = network.Port{Protocol: corev1.ProtocolUDP, Number: network.DNSPort}

// clusterDNS is the cluster's name server.
type clusterDNS struct {
	// service is nil if it is not known where queries go: the source shows no name server that worked before the
	// change, or each node has a cache. A name server is then assumed.
	service *corev1.Service
	// configMap has the Corefile. It is zero if none was found.
	configMap kube.Ref
	config    corefile.Corefile
	domain    string
}

func (c *cluster) findDNS() *clusterDNS {
	dns := &clusterDNS{config: corefile.Serving(corefile.DefaultDomain), domain: corefile.DefaultDomain}
	services := kube.Filter(observe.InNamespace(c.Services, metav1.NamespaceSystem), kube.IsClusterDNS)
	if len(services) > 0 {
		dns.service = services[0]
		c.readCorefile(dns)
	}
	if c != c.before { // the kubelets' domain stays, whatever the Corefile comes to say
		dns.domain = c.before.dns().domain
	}
	isCache := func(pod *corev1.Pod) bool { return products.IsDNSCache(pod.Labels) }
	hasCaches := slices.ContainsFunc(observe.InNamespace(c.Pods, metav1.NamespaceSystem), isCache)
	if hasCaches || dns.service == nil || !c.before.isServing(c.before.service(kube.KindService.Of(dns.service))) {
		dns.service = nil
	}
	return dns
}

// isServing reports whether a Service has a ready endpoint. service may be nil.
func (c *cluster) isServing(service *corev1.Service) bool {
	return service != nil && slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return len(kube.Backends(port, c.slicesOf(service))) > 0
	})
}

// readCorefile takes the configuration from the ConfigMap of the name server's pods.
// CoreDNS does not load a broken one, which is therefore passed over.
func (c *cluster) readCorefile(dns *clusterDNS) {
	for _, pod := range c.endpointPods(dns.service) {
		for _, reference := range kube.PodReferences(&pod.Spec) {
			configMap := observe.Find(c.ConfigMaps, pod.Namespace, reference.Name)
			if reference.Kind != kube.KindConfigMap || configMap == nil {
				continue
			}
			config, err := corefile.Parse(configMap.Data["Corefile"])
			if err == nil && len(config) > 0 && config.Unknown() == "" {
				dns.configMap, dns.config = kube.KindConfigMap.Of(configMap), config.WithoutForwarding()
				dns.domain = cmp.Or(config.ClusterDomain(), corefile.DefaultDomain)
				return
			}
		}
	}
}

// resolvConfOf returns a pod's resolv.conf. Its servers are placeholders unless the pod has its own.
func (c *cluster) resolvConfOf(pod *corev1.Pod) network.ResolvConf {
	return network.DNSSettings{ClusterDNS: []string{"cluster"}, ClusterDomain: c.dns().domain}.ResolvConfOf(pod)
}

// asksClusterDNS reports whether a pod's queries go to the cluster's name server, or to one that may pass them on.
func (c *cluster) asksClusterDNS(pod *corev1.Pod) bool {
	return network.UsesClusterDNS(&pod.Spec) || slices.ContainsFunc(c.resolvConfOf(pod).Servers, func(s string) bool {
		ip, err := netip.ParseAddr(s)
		return err == nil && (ip.IsLinkLocalUnicast() || ip.IsLoopback() || ip.IsPrivate())
	})
}

// reachNameServer tries a query from a pod. One name server that answers is enough, since a resolver tries again.
func (c *cluster) reachNameServer(from client) outcome {
	service := c.dns().service
	if service == nil || !network.UsesClusterDNS(&from.pod.Spec) {
		policies := c.fabric.Policies()
		decision := policies.Egress(from.pod, network.UnknownPeer, dnsQuery)
		unprivileged := network.Port{Protocol: corev1.ProtocolUDP, Number: unprivilegedDNSPort}
		if decision.Obstacle == network.NoObstacle ||
			policies.Egress(from.pod, network.UnknownPeer, unprivileged).Obstacle == network.NoObstacle {
			return outcome{allowedBy: decision.Policies}
		}
		return failed(c.egressDenied(from.pod, decision.Policies, "DNS", peerOfAnyone, dnsQuery))
	}

	if policies, hasReached := c.queriesAllowedBy[from.pod]; hasReached {
		return outcome{allowedBy: policies}
	}
	c.attach(service)
	ip, _ := netip.ParseAddr(service.Spec.ClusterIP) // the Service was serving, so it has one
	paths := c.clientOf(from.pod).Trace(ip, dnsQuery)
	for _, path := range paths {
		if path.Obstacle == network.NoObstacle {
			c.queriesAllowedBy[from.pod] = path.Policies
			return outcome{allowedBy: path.Policies}
		}
	}
	if paths[0].Obstacle == network.EgressDenied {
		return failed(c.egressDenied(from.pod, paths[0].Policies, "DNS", peerOfAnyone, dnsQuery))
	}
	return failed(c.failureOf(from, service, network.DNSPort, paths[0]))
}

// query is a name, with all of the asking pod that its resolv.conf depends on.
type query struct {
	host, namespace string
	dnsPolicy       corev1.DNSPolicy
	dnsConfig       *corev1.PodDNSConfig
	hostNetwork     bool
}

// lookUp returns the addresses that the cluster's name server gives a pod for a name.
// Where the Corefile has plugins that are not simulated, they are taken to do what a stock one does.
func (c *cluster) lookUp(pod *corev1.Pod, host string) []netip.Addr {
	asked := query{host, pod.Namespace, pod.Spec.DNSPolicy, pod.Spec.DNSConfig, pod.Spec.HostNetwork}
	if addresses, isKnown := c.answers[asked]; isKnown {
		return addresses
	}
	dns := c.dns()
	if short, _, found := strings.Cut(host, ".svc."); found && dns.configMap.IsZero() {
		host = short + ".svc" // the cluster's domain is not known
	}
	addresses, isGuess := c.lookUpIn(dns.config, pod, host)
	if len(addresses) == 0 && isGuess {
		addresses, _ = c.lookUpIn(corefile.Serving(dns.domain), pod, host)
	}
	c.answers[asked] = addresses
	return addresses
}

func (c *cluster) lookUpIn(config corefile.Corefile, pod *corev1.Pod, host string) (found []netip.Addr, isGuess bool) {
	server := network.CoreDNS{Stack: c.node(""), Corefile: func() corefile.Corefile { return config }, Log: io.Discard}
	_, answer := c.resolvConfOf(pod).SearchWith(host, func(name string) network.Answer {
		return server.Answer(network.Query{Name: name, OnGuess: func(string) { isGuess = true }})
	})
	return answer.Addresses, isGuess
}

// unresolved explains why a pod finds no address for a Service that exists.
func (c *cluster) unresolved(from client, host string, target address.Target) Failure {
	dns := c.dns()
	stock := corefile.Serving(dns.domain)
	full := strings.TrimPrefix(
		fmt.Sprintf("%s.%s.%s.svc.%s.", target.Member, target.Service.Name, target.Service.Namespace, dns.domain), ".")
	if found, _ := c.lookUpIn(stock, from.pod, full); len(found) == 0 {
		f := noEndpoint(target.Service)
		if target.Member != "" {
			f.Message += " with the host name " + target.Member
		}
		return f
	}
	if found, _ := c.lookUpIn(stock, from.pod, host); len(found) > 0 {
		return Failure{
			Hop:     NameNotResolved,
			At:      dns.configMap,
			Message: "with its Corefile, CoreDNS does not answer for " + strings.TrimSuffix(full, "."),
			Advice:  "Keep the plugin kubernetes for " + dns.domain + ", in a server block that holds that zone.",
		}
	}
	return Failure{
		Hop:     NameNotResolved,
		Message: "the name does not resolve in the search domains of " + from.name,
		Advice:  "Use the name " + strings.TrimSuffix(full, ".") + ".",
	}
}

// asksOtherServers explains why a pod that does not ask the cluster's DNS finds no Service.
func (c *cluster) asksOtherServers(from client) Failure {
	spec := &from.pod.Spec
	asked := "the node's resolver"
	if spec.DNSPolicy == corev1.DNSNone {
		asked = strings.Join(c.resolvConfOf(from.pod).Servers, ", ")
	}
	f := Failure{Hop: NameNotResolved, Advice: "Set dnsPolicy to ClusterFirst."}
	f.Message = fmt.Sprintf("with the dnsPolicy %s, %s asks only %s, and not the cluster's DNS",
		spec.DNSPolicy, from.name, asked)
	if spec.HostNetwork {
		f.Message = "on the host's network and " + f.Message
		f.Advice = "Set dnsPolicy to ClusterFirstWithHostNet."
	}
	return f
}
