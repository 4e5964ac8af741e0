package traffic

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// This file explains a connection that NetworkPolicies deny, with the rule that would let it through.

// policyPeer is an entry of a NetworkPolicy's to or from.
type policyPeer = networkingv1.NetworkPolicyPeer

var (
	peerOfAnyHost = peerAt("0.0.0.0/0")
	// peerOfAnyone stands for a rule with no to or from.
	peerOfAnyone *policyPeer
)

func peerAt(cidr string) *policyPeer { return &policyPeer{IPBlock: &networkingv1.IPBlock{CIDR: cidr}} }

func (c *cluster) egressDenied(
	from *corev1.Pod, policies []kube.Ref, to string, peer *policyPeer, port network.Port,
) Failure {
	caller := graph.TemplateOwner(c.State, from)
	rule := measure.Rule{
		Workload: caller, Direction: networkingv1.PolicyTypeEgress, Peer: peer, Ports: policyPorts(port), Other: to,
	}
	if port.Number == network.DNSPort {
		rule.Peer, rule.Ports = peerOfAnyone, policyPorts(dnsQuery, network.TCP(network.DNSPort))
	}
	return c.denied(policies, rule,
		fmt.Sprintf("it isolates the pods of %s, and no policy lets them out to %s%s", caller, to, onPort(port)))
}

func (c *cluster) ingressDenied(from client, path network.Path) Failure {
	server := graph.TemplateOwner(c.State, path.Pod)
	rule := measure.Rule{
		Workload: server, Direction: networkingv1.PolicyTypeIngress, Peer: from.peer, Ports: policyPorts(path.Port),
		Other: from.name,
	}
	if from.pod != nil {
		rule.Peer = c.peerFor(from.pod, path.Pod.Namespace)
	}
	return c.denied(path.Policies, rule,
		fmt.Sprintf("it isolates the pods of %s, and no policy lets %s in%s", server, from.name, onPort(path.Port)))
}

func (c *cluster) denied(policies []kube.Ref, rule measure.Rule, message string) Failure {
	direction := strings.ToLower(string(rule.Direction))
	f := Failure{Hop: Denied, Policies: policies, MissingRule: &rule, Message: message}
	f.Advice = fmt.Sprintf("Give the pods of %s the %s rule %s.", rule.Workload, direction, ruleText(rule))
	if !c.enforcesPolicies() {
		f.Tolerable = "The cluster's network agent is not one that enforces NetworkPolicies"
	}
	return f
}

// onPort returns the end of a sentence that names a port, if its number is known.
func onPort(port network.Port) string {
	if port.Number == network.AnyPort {
		return ""
	}
	return fmt.Sprintf(" on %s port %d", port.Protocol, port.Number)
}

// policyPorts returns the entries of a rule for the ports whose numbers are known.
func policyPorts(ports ...network.Port) []networkingv1.NetworkPolicyPort {
	var entries []networkingv1.NetworkPolicyPort
	for _, port := range ports {
		if port.Number != network.AnyPort {
			number := intstr.FromInt32(port.Number)
			entries = append(entries, networkingv1.NetworkPolicyPort{Port: &number, Protocol: &port.Protocol})
		}
	}
	return entries
}

// peerFor returns the entry that selects a pod and its siblings, for a policy in a namespace.
func (c *cluster) peerFor(pod *corev1.Pod, policyNamespace string) *policyPeer {
	if pod.Spec.HostNetwork {
		return peerOfAnyHost
	}
	have := pod.Labels
	if w := c.Workload(c.WorkloadOf(pod)); w != nil && len(w.Template.Labels) > 0 {
		have = w.Template.Labels
	}
	lasting := maps.Clone(have)
	maps.DeleteFunc(lasting, func(key, _ string) bool { return kube.ChangesWithRelease(key) })
	peer := &policyPeer{PodSelector: &metav1.LabelSelector{MatchLabels: lasting}}
	if pod.Namespace != policyNamespace {
		byName := map[string]string{corev1.LabelMetadataName: pod.Namespace}
		peer.NamespaceSelector = &metav1.LabelSelector{MatchLabels: byName}
	}
	return peer
}

// ruleText returns a rule in YAML, on one line.
func ruleText(rule measure.Rule) string {
	var fields []string
	if rule.Peer != peerOfAnyone {
		field := "from"
		if rule.Direction == networkingv1.PolicyTypeEgress {
			field = "to"
		}
		fields = append(fields, fmt.Sprintf("%s: [%s]", field, peerText(rule.Peer)))
	}
	if len(rule.Ports) > 0 {
		ports := textfmt.Each(rule.Ports, func(port networkingv1.NetworkPolicyPort) string {
			return fmt.Sprintf("{port: %s, protocol: %s}", port.Port, *port.Protocol)
		})
		fields = append(fields, "ports: ["+strings.Join(ports, ", ")+"]")
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

func peerText(peer *policyPeer) string {
	if peer.IPBlock != nil {
		return fmt.Sprintf("{ipBlock: {cidr: %s}}", peer.IPBlock.CIDR)
	}
	selectors := "podSelector: " + selectorText(peer.PodSelector)
	if peer.NamespaceSelector != nil {
		selectors = "namespaceSelector: " + selectorText(peer.NamespaceSelector) + ", " + selectors
	}
	return "{" + selectors + "}"
}

func selectorText(selector *metav1.LabelSelector) string {
	pairs := textfmt.Each(slices.Sorted(maps.Keys(selector.MatchLabels)), func(key string) string {
		return fmt.Sprintf("%s: %q", key, selector.MatchLabels[key])
	})
	return "{matchLabels: {" + strings.Join(pairs, ", ") + "}}"
}
