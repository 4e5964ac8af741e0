// Package dataplane reads from the API which pods carry the network, which back a Service, and
// where traffic flows. The twin and its observer both go by it, so they cannot disagree.
package dataplane

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Role is a job that some pod must do on every node.
type Role string

const (
	// Agent routes traffic between pods on different nodes.
	Agent Role = "network agent"
	// Proxy keeps a node's Service rules current.
	Proxy Role = "service proxy"
)

// wellKnown has the labels by which the usual DaemonSets identify their pods.
var wellKnown = map[string]Role{
	"calico-node": Agent, "canal": Agent, "cilium": Agent, "flannel": Agent, "kube-router": Agent, "weave-net": Agent,
	"antrea-agent": Agent, "kindnet": Agent, "aws-node": Agent, "azure-cns": Agent, "netd": Agent, "ovnkube-node": Agent,
	"cilium-agent": Agent, "kube-flannel": Agent, "azure-cni": Agent, "kube-ovn-cni": Agent, "terway-eniip": Agent, "vcn-native-ip-cni": Agent,
	"kube-proxy": Proxy,
}

// RoleOf returns what a pod does for its node's network. Besides the well-known
// ones, an agent is any DaemonSet pod on the host's network that can write the
// node's CNI configuration.
func RoleOf(pod *corev1.Pod) (Role, bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "DaemonSet" {
		return "", false
	}
	return RoleOfDaemon(&corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
}

// RoleOfDaemon is RoleOf for the pods of a DaemonSet's template.
func RoleOfDaemon(pod *corev1.PodTemplateSpec) (Role, bool) {
	if !pod.Spec.HostNetwork {
		return "", false
	}
	for _, key := range []string{"k8s-app", "app", "name", "component", "app.kubernetes.io/name"} {
		if role, ok := wellKnown[pod.Labels[key]]; ok {
			return role, true
		}
	}
	return Agent, slices.ContainsFunc(pod.Spec.Volumes, IsCNIConfig)
}

// IsCNIConfig reports whether a volume is a node's directory of CNI configuration.
func IsCNIConfig(v corev1.Volume) bool {
	return v.HostPath != nil && strings.HasSuffix(strings.TrimRight(v.HostPath.Path, "/"), "/cni/net.d")
}

// IsClusterDNS reports whether a Service is the one that pods resolve names through.
func IsClusterDNS(service *corev1.Service) bool {
	return service.Namespace == metav1.NamespaceSystem && (service.Name == "kube-dns" || service.Labels["k8s-app"] == "kube-dns" && service.Spec.ClusterIP != corev1.ClusterIPNone)
}
