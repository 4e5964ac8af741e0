package network

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

// peer is one end of a connection. Its pod is nil if it is a node or the outside.
type peer struct {
	ip  netip.Addr
	pod *corev1.Pod
}

// peer has the pod's present labels.
func (f *Fabric) peer(s *Stack, ip netip.Addr) peer {
	if s == nil || s.pod == nil {
		return peer{ip: ip}
	}
	if pod, err := f.pods.Pods(s.pod.Namespace).Get(s.pod.Name); err == nil {
		return peer{ip, pod}
	}
	return peer{ip, s.pod}
}

// policiesPermit reports whether NetworkPolicies let a connection out of one stack and into
// another, which is nil for the outside. A pod is always open to its own node.
func (f *Fabric) policiesPermit(from, to *Stack, ip netip.Addr, port Port) bool {
	source, target := f.peer(from, from.IPs[0]), f.peer(to, ip)
	return f.directionAllows(networkingv1.PolicyTypeEgress, source.pod, target, target.pod, port) &&
		(to != nil && to.node == from || f.directionAllows(networkingv1.PolicyTypeIngress, target.pod, source, target.pod, port))
}

// directionAllows applies one direction of the policies that select subject. A named port is one of server's.
func (f *Fabric) directionAllows(direction networkingv1.PolicyType, subject *corev1.Pod, other peer, server *corev1.Pod, port Port) bool {
	if subject == nil {
		return true
	}
	admits := func(peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) bool {
		return (len(peers) == 0 || slices.ContainsFunc(peers, func(p networkingv1.NetworkPolicyPeer) bool { return f.matchesPeer(p, subject.Namespace, other) })) &&
			(len(ports) == 0 || slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool { return matchesPort(p, server, port) }))
	}
	isolated := false
	policies, _ := f.policies.NetworkPolicies(subject.Namespace).List(labels.Everything())
	for _, policy := range policies {
		spec := policy.Spec
		if !kube.Isolates(policy, direction, subject) {
			continue
		}
		isolated = true
		if direction == networkingv1.PolicyTypeIngress && slices.ContainsFunc(spec.Ingress, func(r networkingv1.NetworkPolicyIngressRule) bool { return admits(r.From, r.Ports) }) ||
			direction == networkingv1.PolicyTypeEgress && slices.ContainsFunc(spec.Egress, func(r networkingv1.NetworkPolicyEgressRule) bool { return admits(r.To, r.Ports) }) {
			return true
		}
	}
	return !isolated
}

func (f *Fabric) matchesPeer(rule networkingv1.NetworkPolicyPeer, home string, p peer) bool {
	within := func(cidr string) bool {
		prefix, err := netip.ParsePrefix(cidr)
		return err == nil && prefix.Contains(p.ip)
	}
	switch {
	case rule.IPBlock != nil:
		return within(rule.IPBlock.CIDR) && !slices.ContainsFunc(rule.IPBlock.Except, within)
	case p.pod == nil || !kube.SelectorMatches(rule.PodSelector, p.pod.Labels):
		return false
	case rule.NamespaceSelector == nil:
		return p.pod.Namespace == home
	}
	namespace, err := f.namespaces.Get(p.pod.Namespace)
	return err == nil && kube.SelectorMatches(rule.NamespaceSelector, namespace.Labels)
}

func matchesPort(rule networkingv1.NetworkPolicyPort, server *corev1.Pod, port Port) bool {
	switch {
	case ptr.Deref(rule.Protocol, corev1.ProtocolTCP) != port.Protocol:
		return false
	case rule.Port == nil:
		return true
	case rule.Port.Type == intstr.Int:
		return rule.Port.IntVal <= port.Number && port.Number <= ptr.Deref(rule.EndPort, rule.Port.IntVal)
	}
	return server != nil && slices.ContainsFunc(server.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool {
			return p.Name == rule.Port.StrVal && p.ContainerPort == port.Number && p.Protocol == port.Protocol
		})
	})
}
