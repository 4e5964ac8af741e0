package traffic

import (
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/gatewayapi"
)

// BackendRef is an entry of backendRefs in one of the rules of an HTTPRoute or a GRPCRoute.
type BackendRef struct {
	Rule, Index int
	Object      kube.Ref
	Port        int32
}

// BackendRefsOf returns the backends of a route of Gateway API. It returns none if s has no such route.
func BackendRefsOf(s *observe.State, route kube.Ref) []BackendRef {
	var refs []BackendRef
	for _, o := range observe.InNamespace(s.Routing, route.Namespace) {
		if kube.RefOf(o) != route {
			continue
		}
		for i, rule := range gatewayapi.SpecOf[gatewayapi.RouteSpec](o).Rules {
			for j, backend := range rule.BackendRefs {
				refs = append(refs, BackendRef{i, j, backend.Resolve(kube.KindService, route.Namespace), backend.Port})
			}
		}
	}
	return refs
}
