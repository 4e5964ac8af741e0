package proposal

import (
	"cmp"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// This file has the options that change the backends of an Ingress, or of a route of Gateway API.

// backend is a place where a route names a Service.
type backend struct {
	service kube.Ref
	port    intstr.IntOrString
	// path leads to the field that holds the name and the port.
	path Path
}

// routeBackends returns none for an object that is no route.
func routeBackends(s *observe.State, route kube.Ref) []backend {
	if ingress := observe.Find(s.Ingresses, route.Namespace, route.Name); ingress != nil && route.Is(kube.KindIngress) {
		return ingressBackends(ingress)
	}
	var backends []backend
	for _, ref := range traffic.BackendRefsOf(s, route) {
		path := Fields("spec", "rules").At(ref.Rule).To("backendRefs").At(ref.Index)
		backends = append(backends, backend{ref.Object, intstr.FromInt32(ref.Port), path})
	}
	return backends
}

func ingressBackends(ingress *networkingv1.Ingress) []backend {
	var backends []backend
	add := func(path Path, named *networkingv1.IngressBackend) {
		if named == nil || named.Service == nil {
			return
		}
		port := intstr.FromInt32(named.Service.Port.Number)
		if name := named.Service.Port.Name; name != "" {
			port = intstr.FromString(name)
		}
		service := kube.KindService.Named(ingress.Namespace, named.Service.Name)
		backends = append(backends, backend{service, port, path.To("service")})
	}
	add(Fields("spec", "defaultBackend"), ingress.Spec.DefaultBackend)
	for i, rule := range ingress.Spec.Rules {
		for j, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			add(Fields("spec", "rules").At(i).To("http", "paths").At(j).To("backend"), &path.Backend)
		}
	}
	return backends
}

// replaceBackend points a route at the Service that has taken the missing one's place, or that was evidently meant.
// Where the change only deletes a Service, another one is no substitute: it may publish what was not public.
func (p proposer) replaceBackend(m measure.ReplaceBackend) []Option {
	old := serviceIn(p.Before, m.Service)
	isNew := func(s *corev1.Service) bool { return p.Change.Did(report.Created, kube.KindService.Of(s)) }
	isAlike := func(s *corev1.Service) bool { return mayStandFor(m.Service.Name, s.Name) }
	service, found := theOne(observe.InNamespace(p.After.Services, m.Service.Namespace),
		func(s *corev1.Service) bool {
			return isNew(s) && old != nil && len(s.Spec.Selector) > 0 && maps.Equal(s.Spec.Selector, old.Spec.Selector)
		},
		func(s *corev1.Service) bool { return isNew(s) && isAlike(s) },
		func(s *corev1.Service) bool { return old == nil && isAlike(s) })
	if !found {
		return nil
	}
	var edits []Edit
	for _, b := range routeBackends(p.After, m.Route) {
		if b.service == m.Service {
			edits = append(edits, SetTo(b.path.To("name"), service.Name))
		}
	}
	const summary = "Point %s at the Service %s, in place of %s."
	return only(m.Route, fmt.Sprintf(summary, m.Route, service.Name, m.Service.Name), edits...)
}

// repointPort has the backends that ask for a missing port use another port of their Service.
func repointPort(m measure.MatchPort, backends []backend, port corev1.ServicePort) []Option {
	var edits []Edit
	for _, b := range backends {
		switch {
		case b.service != m.Service || b.port != m.Port:
		case !m.From.Is(kube.KindIngress):
			edits = append(edits, SetTo(b.path.To("port"), port.Port))
		case b.port.Type == intstr.Int:
			edits = append(edits, SetTo(b.path.To("port", "number"), port.Port))
		case port.Name != "":
			edits = append(edits, SetTo(b.path.To("port", "name"), port.Name))
		default:
			edits = append(edits, SetTo(b.path.To("port", "number"), port.Port), Removal(b.path.To("port", "name")))
		}
	}
	name := fmt.Sprint(port.Port)
	if m.Port.Type == intstr.String {
		name = cmp.Or(port.Name, name)
	}
	const summary = "Point %s at port %s of %s, in place of %s."
	return only(m.From, fmt.Sprintf(summary, m.From, name, m.Service, &m.Port), edits...)
}
