package traffic

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/address"
)

// Names says which addresses a state's workloads dial, and which Services those lead to. It tries no connection.
type Names struct{ cluster *cluster }

// NewNames reads a state.
func NewNames(s *observe.State, assumed assumptions.Dependencies) Names {
	return Names{newCluster(s, &shared{Options: Options{Assumed: assumed}}, nil)}
}

// DialledBy returns the addresses that a caller's pods have, or that its next pod would if it has none.
func (n Names) DialledBy(caller *graph.AccountUser) []address.Address {
	pods := caller.Pods
	if len(pods) == 0 {
		pods = []*corev1.Pod{n.cluster.nextPodOf(caller)}
	}
	calls := n.cluster.withAssumedCalls(caller.Object, nil)
	for _, pod := range pods {
		calls = append(calls, n.cluster.finder.CallsOf(n.cluster.State, pod)...)
	}
	var addresses []address.Address
	for _, call := range calls {
		if !slices.Contains(addresses, call.Address) {
			addresses = append(addresses, call.Address)
		}
	}
	return addresses
}

// ServicesAt returns the Service that an address means in a namespace, followed by those that it is an ExternalName
// of. The last need not exist.
func (n Names) ServicesAt(namespace string, a address.Address) []kube.Ref {
	var services []kube.Ref
	for range 1 + maxAliases {
		ref := n.cluster.dialledBy(namespace, a).Service
		if ref.IsZero() {
			break
		}
		services = append(services, ref)
		service := n.cluster.service(ref)
		if service == nil || service.Spec.Type != corev1.ServiceTypeExternalName {
			break
		}
		a.Host = service.Spec.ExternalName
	}
	return services
}
