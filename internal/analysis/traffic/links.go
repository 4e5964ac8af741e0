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

// Links tells who calls and routes to what in a state. It tries no connection.
type Links struct{ cluster *cluster }

// NewLinks reads a state.
func NewLinks(s *observe.State, assumed assumptions.Dependencies) Links {
	return Links{newCluster(s, &shared{Options: Options{Assumed: assumed}}, nil)}
}

// DialledBy returns the addresses that a caller's pods have, or that its next pod would if it has none.
func (l Links) DialledBy(caller *graph.AccountUser) []address.Address {
	pods := caller.Pods
	if len(pods) == 0 {
		pods = []*corev1.Pod{l.cluster.nextPodOf(caller)}
	}
	calls := l.cluster.withAssumedCalls(caller.Object, nil)
	for _, pod := range pods {
		calls = append(calls, l.cluster.finder.CallsOf(l.cluster.State, pod)...)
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
func (l Links) ServicesAt(namespace string, a address.Address) []kube.Ref {
	var services []kube.Ref
	for range 1 + maxAliases {
		ref := l.cluster.dialledBy(namespace, a).Service
		if ref.IsZero() {
			break
		}
		services = append(services, ref)
		service := l.cluster.service(ref)
		if service == nil || service.Spec.Type != corev1.ServiceTypeExternalName {
			break
		}
		a.Host = service.Spec.ExternalName
	}
	return services
}

// RouteControllers returns the workloads that evidently serve an IngressClass or a GatewayClass, or else Ingresses.
func (l Links) RouteControllers() []*observe.Workload {
	classes := l.cluster.ingressClasses()
	if len(classes) == 0 {
		classes = []class{noClass}
	}
	var controllers []*observe.Workload
	for _, k := range append(classes, l.cluster.gatewayClasses()...) {
		controllers = append(controllers, l.cluster.controllersOf(k)...)
	}
	return controllers
}
