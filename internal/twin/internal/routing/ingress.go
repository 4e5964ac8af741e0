package routing

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/gatewayapi"
	"github.com/kubedry/kubedry/internal/kube/products"
)

const (
	httpPort  = 80
	httpsPort = 443
)

// ingressController serves the Ingresses of one class.
type ingressController struct {
	class kube.Ref
	// name is the class's spec.controller. It is empty for the controller that is assumed.
	name string
	// pods has the controller's pods. Requests pass through them if isInside is set.
	pods      []*corev1.Pod
	isInside  bool
	ingresses []*networkingv1.Ingress
}

func classNameOf(ingress *networkingv1.Ingress) string {
	annotated := ingress.Annotations[networkingv1beta1.AnnotationIngressClass]
	return cmp.Or(ptr.Deref(ingress.Spec.IngressClassName, ""), annotated)
}

// takesClassless reports whether the controller serves an Ingress that names no class.
func (ic *ingressController) takesClassless() bool {
	flag := products.FlagForClasslessIngresses(ic.name)
	return flag == "" || slices.ContainsFunc(ic.pods, func(p *corev1.Pod) bool { return kube.HasFlag(&p.Spec, flag) })
}

// ingressControllers returns the controller of each class.
func (p *Planner) ingressControllers(c Cluster) []*ingressController {
	var controllers []*ingressController
	for _, class := range oldestFirst(c.IngressClasses) {
		ic := &ingressController{class: kube.KindIngressClass.Of(class), name: class.Spec.Controller}
		ic.pods = kube.Filter(c.Pods, func(pod *corev1.Pod) bool { return IsControllerOf(pod, class) })
		takesHTTP := func(pod *corev1.Pod) bool {
			return slices.Contains(slices.Collect(maps.Values(c.publicPorts(pod, isWebPort))), httpPort)
		}
		if slices.ContainsFunc(ic.pods, takesHTTP) {
			p.seen.Insert(ic.class)
		}
		ic.isInside = p.seen.Has(ic.class)
		controllers = append(controllers, ic)
	}
	return controllers
}

func (p *Planner) planIngresses(c Cluster, plan *Plan) {
	controllers := p.ingressControllers(c)
	assumed := &ingressController{class: kube.KindIngressClass.Named("", "")}
	hasClasses := p.hasHadClasses(kube.KindIngressClass, len(controllers))
	for _, ingress := range oldestFirst(c.Ingresses) {
		name := classNameOf(ingress)
		i := slices.IndexFunc(controllers, func(ic *ingressController) bool {
			return ic.class.Name == name || name == "" && ic.takesClassless()
		})
		if i < 0 && p.IsAsCopied(ingress) && len(ingress.Status.LoadBalancer.Ingress) > 0 {
			p.servedInSource.Insert(name)
		}
		switch {
		case i >= 0:
			p.servedInSource.Delete(name)
			controllers[i].ingresses = append(controllers[i].ingresses, ingress)
		case !hasClasses, p.servedInSource.Has(name):
			assumed.ingresses = append(assumed.ingresses, ingress)
		default:
			p.setAddresses(plan, ingress, nil)
		}
	}
	for _, ic := range append(controllers, assumed) {
		if ic.isInside {
			p.planInside(c, plan, ic)
		} else if len(ic.ingresses) > 0 {
			p.planOutside(c, plan, ic)
		}
	}
}

// planInside has a controller's own pods serve its Ingresses.
func (p *Planner) planInside(c Cluster, plan *Plan, ic *ingressController) {
	listeners, warnings := ic.listeners(c)
	plan.proxies = append(plan.proxies, &proxy{podPorts: c.portsByPod(ic.pods, isWebPort), listeners: listeners})
	if !slices.ContainsFunc(ic.pods, kube.IsServing) || slices.ContainsFunc(ic.pods, p.RunsForReal) {
		return
	}
	plan.Warnings = append(plan.Warnings, warnings...)
	for _, ingress := range ic.ingresses {
		p.setAddresses(plan, ingress, c.publishedAddresses(ic.pods))
	}
}

// planOutside has a load balancer serve a controller's Ingresses. An Ingress keeps an address that leads there.
func (p *Planner) planOutside(c Cluster, plan *Plan, ic *ingressController) {
	for _, ingress := range kube.Filter(ic.ingresses, func(i *networkingv1.Ingress) bool { return p.IsAsCopied(i) }) {
		for _, had := range ingress.Status.LoadBalancer.Ingress {
			p.adopt(ic.class, had.IP)
		}
	}
	addresses := p.addressesOf(ic.class)
	listeners, warnings := ic.listeners(c)
	plan.proxies = append(plan.proxies, &proxy{addresses: addresses, listeners: listeners})
	if slices.ContainsFunc(ic.pods, p.RunsForReal) {
		return
	}
	plan.Warnings = append(plan.Warnings, warnings...)
	leadsHere := func(had networkingv1.IngressLoadBalancerIngress) bool {
		return slices.ContainsFunc(addresses, func(ip netip.Addr) bool { return ip.String() == had.IP })
	}
	for _, ingress := range ic.ingresses {
		if !slices.ContainsFunc(ingress.Status.LoadBalancer.Ingress, leadsHere) {
			p.setAddresses(plan, ingress, []address{{ip: addresses[0].String()}})
		}
	}
}

func (p *Planner) setAddresses(plan *Plan, ingress *networkingv1.Ingress, addresses []address) {
	var wanted []networkingv1.IngressLoadBalancerIngress
	for _, a := range addresses {
		wanted = append(wanted, networkingv1.IngressLoadBalancerIngress{IP: a.ip, Hostname: a.hostname})
	}
	if !p.IsAsCopied(ingress) && !equality.Semantic.DeepEqual(wanted, ingress.Status.LoadBalancer.Ingress) {
		ingress = ingress.DeepCopy()
		ingress.Status.LoadBalancer.Ingress = wanted
		plan.Ingresses = append(plan.Ingresses, ingress)
	}
}

// listeners returns the listeners for HTTP and HTTPS, with the rules and the certificates of all the Ingresses.
func (ic *ingressController) listeners(c Cluster) ([]*listener, []Warning) {
	plain := listener{port: httpPort, hidesOtherHosts: true}
	var warnings []Warning
	for _, ingress := range ic.ingresses {
		if backend := ingress.Spec.DefaultBackend; backend != nil && plain.fallback == nil {
			plain.fallback = &rule{backends: ic.backendsOf(c, ingress, *backend)}
		}
		for _, r := range ingress.Spec.Rules {
			for _, path := range ptr.Deref(r.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
				one := ruleOfPath(path, ingress.Annotations)
				one.host, one.backends = r.Host, ic.backendsOf(c, ingress, path.Backend)
				plain.rules = append(plain.rules, one)
			}
		}
		certificates, problems := c.certificatesOf(ingress)
		plain.certificates = append(plain.certificates, certificates...)
		for _, problem := range problems {
			warnings = append(warnings, Warning{ingress, "InvalidCertificate", problem})
		}
	}
	secure := plain
	secure.port = httpsPort
	return []*listener{&plain, &secure}, warnings
}

// ruleOfPath returns the rule for a path of an Ingress, without its host and its backends.
func ruleOfPath(path networkingv1.HTTPIngressPath, annotations map[string]string) rule {
	r := rule{oneLabel: true, rewriteTarget: products.RewriteTarget(annotations)}
	r.match.Path = gatewayapi.Value{Type: gatewayapi.PathPrefix, Value: path.Path}
	if r.rewriteTarget != "" || products.PathsArePatterns(annotations) {
		r.match.Path = gatewayapi.Value{Type: gatewayapi.RegularExpression, Value: "(?i)" + path.Path + ".*"}
	} else if ptr.Deref(path.PathType, "") == networkingv1.PathTypeExact {
		r.match.Path.Type = gatewayapi.Exact
	}
	return r
}

var groupNumber = regexp.MustCompile(`\$(\d)`)

// rewrite returns the path that the backend of a rule with a rewriteTarget gets.
func (r rule) rewrite(path string) string {
	pattern, _ := wholeMatch(r.match.Path.Value) // the path has matched it
	return pattern.ReplaceAllString(path, groupNumber.ReplaceAllString(r.rewriteTarget, "$${$1}"))
}

func (ic *ingressController) backendsOf(
	c Cluster, ingress *networkingv1.Ingress, named networkingv1.IngressBackend,
) []backend {
	if named.Service == nil {
		return nil
	}
	targets, _ := products.ServicesOfBackend(ingress.Annotations, *named.Service) // a bad action has no backend
	var backends []backend
	for _, target := range targets {
		b := backend{service: kube.KindService.Named(ingress.Namespace, target.Service), port: target.Port, weight: 1}
		if service := c.service(b.service); service != nil && products.TakesTargetPort(ic.name) {
			b.port = kube.PortOrTargetPort(service, b.port)
		}
		backends = append(backends, b)
	}
	return backends
}

// certificatesOf returns the certificates of an Ingress, and what is wrong with its TLS Secrets.
func (c Cluster) certificatesOf(ingress *networkingv1.Ingress) (certificates []certificate, problems []string) {
	for _, tls := range ingress.Spec.TLS {
		if tls.SecretName == "" {
			continue
		}
		secret := kube.KindSecret.Named(ingress.Namespace, tls.SecretName)
		loaded, err := c.loadCertificate(secret, tls.Hosts)
		if err != nil {
			problems = append(problems, fmt.Sprintf("Using the default certificate: %v", err))
			continue
		}
		certificates = append(certificates, loaded)
		for _, host := range tls.Hosts {
			if !loaded.names(strings.Replace(host, "*", "any", 1)) {
				problems = append(problems, fmt.Sprintf("The certificate in %s is not valid for %s", secret, host))
			}
		}
	}
	return certificates, problems
}
