package routing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/gatewayapi"
)

// assumedController is the controllerName in the status of routes, in a cluster that has no GatewayClass.
const assumedController = "lab.kubedry/gateway-controller"

// gateway is a Gateway that some controller serves.
type gateway struct {
	object     *unstructured.Unstructured
	controller string
	listeners  []*gatewayListener
}

type gatewayListener struct {
	listener
	spec           gatewayapi.Listener
	attachedRoutes int
	// unresolved is why the listener has no certificate, and so takes no requests.
	unresolved problem
}

// problem is the reason and the message of a condition that is false. The zero value is for one that is true.
type problem struct{ reason, message string }

func (p *Planner) planGateways(c Cluster, plan *Plan) {
	controllers := map[string]string{}
	for _, class := range c.GatewayClasses {
		controllers[class.GetName()] = kube.StringField(class, "spec", "controllerName")
		p.setClassStatus(plan, class)
	}
	hasClasses := p.hasHadClasses(kube.KindGatewayClass, len(controllers))
	gateways := map[kube.Ref]*gateway{}
	for _, object := range c.Gateways {
		spec := gatewayapi.SpecOf[gatewayapi.GatewaySpec](object)
		controller, hasClass := controllers[spec.GatewayClassName]
		if !hasClass && hasClasses {
			continue
		}
		ref := kube.KindGateway.Of(object)
		g := &gateway{object: object, controller: cmp.Or(controller, assumedController)}
		for _, l := range spec.Listeners {
			g.listeners = append(g.listeners, c.newListener(ref, l))
		}
		gateways[ref] = g
		if p.IsAsCopied(object) {
			for _, had := range statusOf[gatewayStatus](object).Addresses {
				p.adopt(ref, had.Value)
			}
		}
	}
	for _, route := range oldestFirst(c.HTTPRoutes) {
		p.setRouteStatus(plan, route, c.attach(route, gateways))
	}
	for _, object := range oldestFirst(c.Gateways) {
		if g := gateways[kube.KindGateway.Of(object)]; g != nil {
			p.planGateway(c, plan, g)
		}
	}
}

// planGateway has a Gateway served by the pods that its controller has made for it, or else by a load balancer.
func (p *Planner) planGateway(c Cluster, plan *Plan, g *gateway) {
	ref, served := kube.KindGateway.Of(g.object), &proxy{}
	for _, l := range g.listeners {
		if l.unresolved == (problem{}) && speaksHTTP(l.spec) {
			served.listeners = append(served.listeners, &l.listener)
		}
	}
	plan.proxies = append(plan.proxies, served)
	pods := kube.Filter(c.Pods, func(pod *corev1.Pod) bool {
		return pod.Namespace == ref.Namespace && pod.Labels[gatewayapi.GatewayNameLabel] == ref.Name
	})
	if len(pods) > 0 {
		served.podPorts = c.portsByPod(pods, isAnyPort)
		p.setGatewayStatus(plan, g, c.publishedAddresses(pods))
		return
	}
	served.addresses = p.addressesOf(ref)
	p.setGatewayStatus(plan, g, []address{{ip: served.addresses[0].String()}})
}

func speaksHTTP(l gatewayapi.Listener) bool { return l.Protocol == "HTTP" || l.Protocol == "HTTPS" }

func (c Cluster) newListener(gateway kube.Ref, spec gatewayapi.Listener) *gatewayListener {
	l := &gatewayListener{spec: spec, listener: listener{port: spec.Port, hostname: spec.Hostname}}
	for _, named := range spec.TLS.CertificateRefs {
		secret := named.Resolve(kube.KindSecret, gateway.Namespace)
		loaded, err := c.loadCertificate(secret, nil)
		if !secret.Is(kube.KindSecret) {
			err = errors.New("a certificate must be in a Secret")
		}
		l.unresolved = cmp.Or(l.unresolved, c.lackOfGrant(gateway, secret))
		if err != nil {
			l.unresolved = cmp.Or(l.unresolved, problem{"InvalidCertificateRef", err.Error()})
		}
		l.certificates = append(l.certificates, loaded)
	}
	return l
}

func (c Cluster) lackOfGrant(from, to kube.Ref) problem {
	permits := func(grant *unstructured.Unstructured) bool { return gatewayapi.Permits(grant, from, to) }
	if from.Namespace == to.Namespace || slices.ContainsFunc(c.ReferenceGrants, permits) {
		return problem{}
	}
	return problem{"RefNotPermitted", fmt.Sprintf("No ReferenceGrant permits the reference to %s", to)}
}

// attachment is how a route fares with one of its parents.
type attachment struct {
	parent              gatewayapi.Reference
	controller          string
	refused, unresolved problem
}

// attach gives the rules of an HTTPRoute to the listeners that accept it.
func (c Cluster) attach(object *unstructured.Unstructured, gateways map[kube.Ref]*gateway) []attachment {
	route, spec := kube.KindHTTPRoute.Of(object), gatewayapi.SpecOf[gatewayapi.HTTPRouteSpec](object)
	rules, unresolved := c.rulesOf(route, spec)
	var attachments []attachment
	for _, parent := range spec.ParentRefs {
		ref := parent.Resolve(kube.KindGateway, route.Namespace)
		g := gateways[ref]
		if g == nil {
			continue
		}
		refused, accepted := problem{"NoMatchingParent", "No listener has this sectionName and port"}, false
		for _, l := range kube.Filter(g.listeners, func(l *gatewayListener) bool { return parent.Selects(l.spec) }) {
			if why := l.spec.Refuses(ref, route, spec.Hostnames, c.Namespace(route.Namespace)); why.Reason != "" {
				refused = problem{why.Reason, fmt.Sprintf("The listener %s %s", l.spec.Name, why.Detail)}
				continue
			}
			accepted = true
			l.add(rules, l.spec.HostsOf(spec.Hostnames))
		}
		if accepted {
			refused = problem{}
		}
		attachments = append(attachments, attachment{parent, g.controller, refused, unresolved})
	}
	return attachments
}

func (l *gatewayListener) add(rules []rule, hosts []string) {
	l.attachedRoutes++
	for _, host := range hosts {
		for _, r := range rules {
			r.host = host
			l.rules = append(l.rules, r)
		}
	}
}

// rulesOf returns a rule for each match of an HTTPRoute, and the problem of its first backend that is not valid.
func (c Cluster) rulesOf(route kube.Ref, spec gatewayapi.HTTPRouteSpec) (rules []rule, unresolved problem) {
	for _, r := range spec.Rules {
		var backends []backend
		for _, named := range r.BackendRefs {
			b := backend{
				service: named.Resolve(kube.KindService, route.Namespace),
				port:    intstr.FromInt32(named.Port),
				weight:  int(ptr.Deref(named.Weight, 1)),
			}
			why := cmp.Or(c.lackOfGrant(route, b.service), c.lackOfService(b))
			b.isInvalid, unresolved = why != problem{}, cmp.Or(unresolved, why)
			backends = append(backends, b)
		}
		if len(backends) == 0 {
			backends = []backend{{weight: 1, isInvalid: true}}
		}
		if len(r.Matches) == 0 {
			r.Matches = []gatewayapi.Match{{}}
		}
		for _, match := range r.Matches {
			rules = append(rules, rule{match: match, filters: r.Filters, backends: backends})
		}
	}
	return rules, unresolved
}

func (c Cluster) lackOfService(b backend) problem {
	switch service := c.service(b.service); {
	case !b.service.Is(kube.KindService):
		return problem{"InvalidKind", fmt.Sprintf("%s is no Service", b.service)}
	case service == nil:
		return problem{"BackendNotFound", fmt.Sprintf("%s does not exist", b.service)}
	case !hasPort(service, b.port.IntVal):
		return problem{"BackendNotFound", fmt.Sprintf("%s has no port %d", b.service, b.port.IntVal)}
	}
	return problem{}
}
