package gatewayapi

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

// Selects reports whether an entry of parentRefs means a listener of its Gateway.
func (r Reference) Selects(l Listener) bool {
	return cmp.Or(r.SectionName, l.Name) == l.Name && cmp.Or(r.Port, l.Port) == l.Port
}

// Refusal is why a listener does not accept a route. The zero value is for one that does.
type Refusal struct {
	// Reason is that of the route's condition Accepted.
	Reason string
	// Detail completes a sentence about the listener.
	Detail string
}

// Refuses says why a listener of gateway does not accept a route. The route's namespace is nil if it is not known.
func (l Listener) Refuses(gateway, route kube.Ref, hostnames []string, namespace *corev1.Namespace) Refusal {
	const notAllowed = "NotAllowedByListeners"
	allowed := l.AllowedRoutes
	isRouteKind := func(kind Reference) bool { return kind.Kind == route.Kind }
	switch {
	case l.Protocol == "TCP" || l.Protocol == "UDP" || l.Protocol == "TLS":
		return Refusal{notAllowed, "has the protocol " + l.Protocol}
	case len(allowed.Kinds) > 0 && !slices.ContainsFunc(allowed.Kinds, isRouteKind):
		return Refusal{notAllowed, "allows no " + route.Kind}
	case cmp.Or(allowed.Namespaces.From, "Same") == "Same" && route.Namespace != gateway.Namespace:
		return Refusal{notAllowed, "allows routes only from its own namespace"}
	case allowed.Namespaces.From == "Selector" && namespace != nil &&
		!kube.SelectorMatches(allowed.Namespaces.Selector, namespace.Labels):
		return Refusal{notAllowed, "has a selector that does not match the namespace " + route.Namespace}
	case len(l.HostsOf(hostnames)) == 0:
		return Refusal{"NoMatchingListenerHostname", "is only for " + l.Hostname}
	}
	return Refusal{}
}

// HostsOf returns the host names for which a listener serves a route that has hostnames. "" stands for any host.
func (l Listener) HostsOf(hostnames []string) []string {
	if len(hostnames) == 0 {
		return []string{l.Hostname}
	}
	var hosts []string
	for _, hostname := range hostnames {
		if Covers(l.Hostname, hostname) {
			hosts = append(hosts, hostname)
		} else if Covers(hostname, l.Hostname) {
			hosts = append(hosts, l.Hostname)
		}
	}
	return hosts
}

// Covers reports whether a pattern stands for a host name. It may begin with a wildcard, or be empty for any host.
func Covers(pattern, hostname string) bool {
	suffix, isWildcard := strings.CutPrefix(pattern, "*")
	return pattern == "" || pattern == hostname || isWildcard && strings.HasSuffix(hostname, suffix)
}

// Permits reports whether a ReferenceGrant lets one object name another.
func Permits(grant *unstructured.Unstructured, from, to kube.Ref) bool {
	spec := SpecOf[grantSpec](grant)
	isFrom := func(r Reference) bool {
		return ptr.Deref(r.Group, "") == from.Group && r.Kind == from.Kind && r.Namespace == from.Namespace
	}
	isTo := func(r Reference) bool {
		return ptr.Deref(r.Group, "") == to.Group && r.Kind == to.Kind && cmp.Or(r.Name, to.Name) == to.Name
	}
	return grant.GetNamespace() == to.Namespace &&
		slices.ContainsFunc(spec.From, isFrom) && slices.ContainsFunc(spec.To, isTo)
}
