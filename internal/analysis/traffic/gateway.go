package traffic

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/gatewayapi"
)

// attachment is a route's hold on one Gateway.
type attachment struct {
	entrance
	gateway *unstructured.Unstructured
	// listeners has those that accept the route.
	listeners []gatewayapi.Listener
}

// tryGatewayRoute tries each backend of an HTTPRoute or a GRPCRoute, and the certificates of its listeners.
// A route that has several Gateways must work through each.
func (c *cluster) tryGatewayRoute(route kube.Ref, object *unstructured.Unstructured) []trial {
	spec := gatewayapi.SpecOf[gatewayapi.RouteSpec](object)
	var attachments []attachment
	for _, parent := range spec.ParentRefs {
		attachments = append(attachments, c.attachTo(parent, route, spec.Hostnames))
	}
	if len(attachments) == 0 {
		return nil
	}
	var all entrance
	var trials []trial
	hosts := spec.Hostnames
	for _, a := range attachments {
		all.controllers = union(all.controllers, a.controllers)
		for _, l := range a.listeners {
			if len(spec.Hostnames) == 0 && l.Hostname != "" && !slices.Contains(hosts, l.Hostname) {
				hosts = append(hosts, l.Hostname)
			}
			trials = append(trials, c.tryListenerCertificates(route, a.gateway, l, spec.Hostnames)...)
		}
	}
	// A mesh's route needs no ReferenceGrant: see GEP-1294 in github.com/kubernetes-sigs/gateway-api.
	needsGrants := slices.ContainsFunc(spec.ParentRefs, func(parent gatewayapi.Reference) bool {
		return parent.Resolve(kube.KindGateway, route.Namespace).Kind != kube.KindService.Kind
	})
	for _, rule := range spec.Rules {
		for _, backend := range rule.BackendRefs {
			service := backend.Resolve(kube.KindService, route.Namespace)
			if !service.Is(kube.KindService) || ptr.Deref(backend.Weight, 1) == 0 {
				continue
			}
			port := intstr.FromInt32(backend.Port)
			t := c.routeEdge(route, all, hostsText(hosts), "", service, port)
			t.id.detail = ""
			var outcomes []outcome
			for _, a := range attachments {
				outcomes = append(outcomes, c.connectThrough(a.entrance, service, port))
			}
			t = t.with(combine(outcomes))
			if needsGrants {
				t.failure = cmp.Or(c.lackOfGrant(route, service), t.failure)
			}
			trials = append(trials, t)
		}
	}
	return trials
}

func (c *cluster) findRouting(object kube.Ref) *unstructured.Unstructured {
	for _, o := range c.routing(object.GroupKind(), object.Namespace) {
		if o.GetName() == object.Name {
			return o
		}
	}
	return nil
}

func (c *cluster) gatewayClasses() []class {
	var classes []class
	for _, o := range c.routing(kube.KindGatewayClass, "") {
		classes = append(classes, newClass(kube.KindGatewayClass, o, kube.StringField(o, "spec", "controllerName")))
	}
	return classes
}

// attachTo finds the listeners of a parent that accept a route. Any parent but a Gateway, such as the Service of a
// mesh, is taken to accept it.
func (c *cluster) attachTo(parent gatewayapi.Reference, route kube.Ref, hostnames []string) attachment {
	ref := parent.Resolve(kube.KindGateway, route.Namespace)
	if !ref.Is(kube.KindGateway) || c.misses(kube.KindGateway, ref.Namespace) {
		return attachment{}
	}
	a := attachment{gateway: c.findRouting(ref)}
	if a.gateway == nil {
		if c.showsGateways() || c.before.showsGateways() {
			a.failure = new(missing(ref, "nothing serves the route",
				"Keep or create the Gateway, or correct parentRefs."))
		}
		return a
	}
	spec := gatewayapi.SpecOf[gatewayapi.GatewaySpec](a.gateway)
	a.entrance = c.entranceOfGateway(ref, spec.GatewayClassName)
	refusal := "it has no listener with the sectionName and the port of the route's parentRefs"
	namespace := observe.Find(c.Namespaces, "", route.Namespace)
	for _, l := range spec.Listeners {
		if !parent.Selects(l) {
			continue
		}
		if reason := l.Refuses(ref, route, hostnames, namespace).Detail; reason != "" {
			refusal = fmt.Sprintf("its listener %s %s", l.Name, reason)
		} else {
			a.listeners = append(a.listeners, l)
		}
	}
	if len(a.listeners) == 0 {
		const advice = "Make a listener's name, hostname and allowedRoutes agree with the route."
		a.failure = &Failure{Hop: NotAccepted, At: ref, Message: refusal, Advice: advice}
	}
	return a
}

// showsGateways reports whether the cluster has any Gateway or class. If it has none, they are assumed.
func (c *cluster) showsGateways() bool {
	return slices.ContainsFunc(c.Routing, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == kube.KindGateway.Kind || o.GetKind() == kube.KindGatewayClass.Kind
	})
}

func (c *cluster) entranceOfGateway(gateway kube.Ref, className string) entrance {
	classes := c.gatewayClasses()
	var way entrance
	if i := slices.IndexFunc(classes, func(k class) bool { return k.object.Name == className }); i >= 0 {
		way = c.entranceOf(classes[i])
	} else if len(classes) > 0 || len(c.before.gatewayClasses()) > 0 {
		way.failure = new(missing(kube.KindGatewayClass.Named("", className),
			"no controller serves "+gateway.String(), useClassAdvice(classes)))
	}
	for _, w := range c.WorkloadsIn(gateway.Namespace) {
		if w.Template.Labels[gatewayapi.GatewayNameLabel] == gateway.Name {
			ready := kube.Filter(w.Pods, kube.IsServing)
			way.controllers = union(way.controllers, []kube.Ref{w.Object})
			way.proxies = ready[:min(1, len(ready))]
			if len(ready) == 0 && way.failure == nil {
				way.failure = &Failure{
					Hop:     NoController,
					At:      w.Object,
					Message: fmt.Sprintf("it is the proxy of %s, and has no ready pod", gateway),
					Advice:  "Keep a ready pod of the proxy for as long as the Gateway has routes.",
				}
			}
		}
	}
	return way
}

func (c *cluster) tryListenerCertificates(
	route kube.Ref, gateway *unstructured.Unstructured, l gatewayapi.Listener, hostnames []string,
) []trial {
	var trials []trial
	host := cmp.Or(strings.Join(hostnames, ", "), l.Hostname, anyHost)
	for _, certificate := range l.TLS.CertificateRefs {
		if secret := certificate.Resolve(kube.KindSecret, gateway.GetNamespace()); secret.Is(kube.KindSecret) {
			t := c.tryCertificate(route, secret, host, gateway.GetAnnotations())
			t.failure = cmp.Or(t.failure, c.lackOfGrant(kube.KindGateway.Of(gateway), secret))
			t.Source = graph.Source{Object: kube.KindGateway.Of(gateway), Place: "the listener " + l.Name}
			trials = append(trials, t)
		}
	}
	return trials
}

// lackOfGrant returns a failure if an object names one in another namespace, and no ReferenceGrant there permits it.
func (c *cluster) lackOfGrant(from, to kube.Ref) *Failure {
	if from.Namespace == to.Namespace || c.misses(kube.KindReferenceGrant, to.Namespace) {
		return nil
	}
	permits := func(grant *unstructured.Unstructured) bool { return gatewayapi.Permits(grant, from, to) }
	if slices.ContainsFunc(c.routing(kube.KindReferenceGrant, to.Namespace), permits) {
		return nil
	}
	f := &Failure{
		Hop:     NotAccepted,
		At:      to,
		Message: fmt.Sprintf("no ReferenceGrant in the namespace %s lets %s name %s", to.Namespace, from, to),
		Advice: fmt.Sprintf(`Give the namespace %s a ReferenceGrant with the spec `+
			`{from: [{group: %s, kind: %s, namespace: %s}], to: [{group: "", kind: %s}]}.`,
			to.Namespace, from.Group, from.Kind, from.Namespace, to.Kind),
	}
	if old := kube.Filter(c.before.routing(kube.KindReferenceGrant, to.Namespace), permits); len(old) > 0 {
		f.At = kube.KindReferenceGrant.Of(old[0])
	}
	return f
}
