package traffic

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// anyHost is shown for a route that names no host.
const anyHost = "*"

// tryIngress tries each backend and each TLS Secret of an Ingress.
func (c *cluster) tryIngress(ingress *networkingv1.Ingress) []trial {
	ref, way := kube.KindIngress.Of(ingress), c.entranceOfIngress(ingress)
	var trials []trial
	try := func(host, path string, backend *networkingv1.IngressBackend) {
		if backend == nil || backend.Service == nil {
			return
		}
		targets, err := products.ServicesOfBackend(ingress.Annotations, *backend.Service)
		if err != nil {
			t := c.routeEdge(ref, way, host, path, kube.Ref{}, intstr.FromString(backend.Service.Name))
			t.failure = &Failure{Hop: NotAccepted, At: ref, Message: err.Error(), Advice: "Define the action there."}
			trials = append(trials, t)
		}
		for _, target := range targets {
			service := kube.KindService.Named(ingress.Namespace, target.Service)
			t := c.routeEdge(ref, way, host, path, service, target.Port)
			port := way.portOf(c.service(service), target.Port)
			trials = append(trials, t.with(c.connectThrough(way, service, port)))
		}
	}
	try(anyHost, "", ingress.Spec.DefaultBackend)
	for _, rule := range ingress.Spec.Rules {
		for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			try(cmp.Or(rule.Host, anyHost), path.Path, &path.Backend)
		}
	}
	for _, tls := range ingress.Spec.TLS {
		if tls.SecretName != "" { // without one, the controller uses its default certificate
			secret := kube.KindSecret.Named(ingress.Namespace, tls.SecretName)
			trials = append(trials, c.tryCertificate(ref, secret, hostsText(tls.Hosts), ingress.Annotations))
		}
	}
	return trials
}

// portOf returns the port of a Service that the controller takes a backend to mean.
func (e entrance) portOf(service *corev1.Service, named intstr.IntOrString) intstr.IntOrString {
	if service == nil || !e.takesTargetPort {
		return named
	}
	return kube.PortOrTargetPort(service, named)
}

func hostsText(hosts []string) string { return cmp.Or(strings.Join(hosts, ", "), anyHost) }

func (c *cluster) routeEdge(
	route kube.Ref, way entrance, host, path string, to kube.Ref, port intstr.IntOrString,
) trial {
	return trial{
		Edge: Edge{
			Kind:        report.Route,
			From:        route,
			To:          to,
			Address:     host + strings.TrimSuffix(path, "/"),
			Host:        host,
			Backends:    c.backendsOf(c.service(to)),
			Controllers: way.controllers,
		},
		id: edgeID{kind: report.Route, to: to, port: port.String(), detail: host + path},
	}
}

func (c *cluster) ingressClasses() []class {
	var classes []class
	for _, o := range c.IngressClasses {
		classes = append(classes, newClass(kube.KindIngressClass, o, o.Spec.Controller))
	}
	return classes
}

// entranceOfIngress finds the controller of an Ingress. Where the cluster shows none at all, one is assumed.
func (c *cluster) entranceOfIngress(ingress *networkingv1.Ingress) entrance {
	classes := c.ingressClasses()
	annotated := ingress.Annotations[networkingv1beta1.AnnotationIngressClass]
	name := cmp.Or(ptr.Deref(ingress.Spec.IngressClassName, ""), annotated)
	if len(classes) == 0 && len(c.before.IngressClasses) == 0 {
		way := c.entranceOf(noClass)
		if len(way.controllers) == 1 && strings.Contains(way.controllers[0].Name, name) {
			return way
		}
		return entrance{}
	}
	if i := slices.IndexFunc(classes, func(k class) bool { return k.object.Name == name }); i >= 0 {
		return c.entranceOf(classes[i])
	}
	wanted := kube.KindIngressClass.Named("", name)
	old := observe.Find(c.before.Ingresses, ingress.Namespace, ingress.Name)
	hadClass := observe.Find(c.before.IngressClasses, "", name) != nil
	switch {
	case c.misses(kube.KindIngressClass, ""):
		return entrance{}
	case annotated != "": // that needs no IngressClass, and GKE's own controller has none
		return entrance{}
	case name == "":
		return c.entranceWithoutClass(ingress, classes)
	case hasAddress(old) && ptr.Equal(old.Spec.IngressClassName, &name) && !hadClass:
		return entrance{} // some controller has taken it on without the class
	}
	return entrance{failure: new(missing(wanted, "no controller serves the Ingress", useClassAdvice(classes)))}
}

func hasAddress(ingress *networkingv1.Ingress) bool {
	return ingress != nil && len(ingress.Status.LoadBalancer.Ingress) > 0
}

func useClassAdvice(classes []class) string {
	if len(classes) == 0 {
		return "Keep the class."
	}
	names := textfmt.Each(classes, func(k class) string { return k.object.Name })
	return "Keep or create the class, or name one that exists: " + textfmt.Some(names, 4) + "."
}

// entranceWithoutClass fails only if every controller is known to ignore an Ingress that has no class.
func (c *cluster) entranceWithoutClass(ingress *networkingv1.Ingress, classes []class) entrance {
	for _, k := range classes {
		flag := products.FlagForClasslessIngresses(k.controller)
		hasFlag := func(w *observe.Workload) bool { return kube.HasFlag(w.Spec(), flag) }
		if flag == "" || len(c.controllersOf(k)) == 0 || slices.ContainsFunc(c.controllersOf(k), hasFlag) {
			if len(classes) == 1 {
				return c.entranceOf(k)
			}
			return entrance{}
		}
	}
	// A cloud's own controller may serve it, which an address on another such Ingress shows.
	isServedWithoutClass := func(other *networkingv1.Ingress) bool {
		_, isAnnotated := other.Annotations[networkingv1beta1.AnnotationIngressClass]
		return other.Spec.IngressClassName == nil && !isAnnotated && hasAddress(other)
	}
	if len(classes) == 0 || slices.ContainsFunc(c.before.Ingresses, isServedWithoutClass) {
		return entrance{}
	}
	names := textfmt.Each(classes, func(k class) string { return k.object.Name })
	return entrance{failure: &Failure{
		Hop:     NotAccepted,
		At:      kube.KindIngress.Of(ingress),
		Message: "it has no class, and the cluster's controllers serve only an Ingress that has one",
		Advice:  "Set spec.ingressClassName to one of: " + textfmt.Some(names, 4) + ".",
	}}
}
