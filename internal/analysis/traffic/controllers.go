package traffic

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/report"
)

// class is an IngressClass or a GatewayClass.
type class struct {
	object kube.Ref
	// controller is the name that the class gives its controller, such as k8s.io/ingress-nginx.
	controller string
	// release has the labels that say which installation the class is a part of, in the form of a selector.
	release string
}

func newClass(kind kube.Kind, object metav1.Object, controller string) class {
	return class{object: kind.Of(object), controller: controller, release: kube.ReleaseLabels(object).String()}
}

// noClass stands for the Ingresses of a cluster that has no IngressClass.
var noClass = class{object: kube.KindIngressClass.Named("", "")}

func (k class) String() string {
	if k == noClass {
		return "Ingresses"
	}
	return k.object.String()
}

// status returns the subresource that only a controller of the class has reason to write.
func (k class) status() schema.GroupResource {
	if k.object.Is(kube.KindIngressClass) {
		return networkingv1.Resource("ingresses/status")
	}
	return schema.GroupResource{Group: kube.GatewayGroup, Resource: "gateways/status"}
}

// classesLike returns all classes of one's kind.
func (c *cluster) classesLike(one class) []class {
	if one.object.Is(kube.KindIngressClass) {
		return c.ingressClasses()
	}
	return c.gatewayClasses()
}

// controllersOf returns the workloads that evidently serve a class: those that name its controller, or else those of
// its installation, or else those that may write the status of routes and serve no other class.
// It returns none for a controller that runs outside the cluster.
func (c *cluster) controllersOf(k class) []*observe.Workload {
	if found, isKnown := c.controllers[k]; isKnown {
		return found
	}
	found := c.namedControllersOf(k)
	if len(found) == 0 {
		isOfOtherClass := func(w *observe.Workload) bool {
			return slices.ContainsFunc(c.classesLike(k), func(other class) bool {
				return other.controller != k.controller && slices.Contains(c.namedControllersOf(other), w)
			})
		}
		found = kube.Filter(c.Workloads, func(w *observe.Workload) bool {
			// Rights are judged elsewhere. One that has lost them is still the class's controller.
			return !w.Task && (c.mayWrite(w, k.status()) || c.before.mayWrite(w, k.status())) && !isOfOtherClass(w)
		})
	}
	c.controllers[k] = found
	return found
}

func (c *cluster) namedControllersOf(k class) []*observe.Workload {
	found := kube.Filter(c.Workloads, func(w *observe.Workload) bool {
		return !w.Task && kube.NamesController(w.Spec(), k.controller)
	})
	if release, err := labels.Parse(k.release); err == nil && len(found) == 0 && strings.Contains(k.release, "/name=") {
		return kube.Filter(c.Workloads, func(w *observe.Workload) bool {
			return !w.Task && release.Matches(labels.Set(w.Source.GetLabels()))
		})
	}
	return found
}

// mayWrite reports whether a rule for a workload's account names a resource. A wildcard is no evidence.
func (c *cluster) mayWrite(w *observe.Workload, resource schema.GroupResource) bool {
	for _, grant := range c.access().OwnGrants(rbac.AccountOf(w.Object.Namespace, w.Spec()).Subject()) {
		role, _ := c.access().Role(grant.Role) // a role that is missing has no rules
		if slices.ContainsFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.APIGroups, resource.Group) &&
				slices.Contains(rule.Resources, resource.Resource) &&
				sets.New(rule.Verbs...).HasAny("update", "patch", rbacv1.VerbAll)
		}) {
			return true
		}
	}
	return false
}

// entrance is the way from outside to the proxies that serve a route.
type entrance struct {
	// controllers has the workloads that the route depends on. It is empty if they are assumed.
	controllers []kube.Ref
	// proxies has a ready pod of each workload that requests pass through, if those are known.
	proxies []*corev1.Pod
	// takesTargetPort is set if a backend may name a Service's targetPort in place of its port.
	takesTargetPort bool
	failure         *Failure
}

// entranceOf checks that a class's controller runs, and that its pods can be reached if requests pass through them.
func (c *cluster) entranceOf(k class) entrance {
	controllers, old := c.controllersOf(k), c.before.controllersOf(k)
	e := entrance{takesTargetPort: products.TakesTargetPort(k.controller)}
	for _, w := range slices.Concat(controllers, old) {
		e.controllers = union(e.controllers, []kube.Ref{w.Object})
	}
	if len(e.controllers) == 0 {
		return e
	}
	down := Failure{
		Hop:     NoController,
		At:      e.controllers[0],
		Message: fmt.Sprintf("it is the controller of %s, and has no ready pod", k),
		Advice:  "Keep the controller running, or first move its routes to another class.",
	}
	running, exposed := false, false
	for _, w := range controllers {
		ready := kube.Filter(w.Pods, kube.IsServing)
		isProxy := c.isProxy(w) || c.before.isProxy(c.before.Workload(w.Object))
		// A load balancer or a separate proxy goes on while its controller restarts.
		running = running || len(ready) > 0 || !isProxy && w.Desired > 0
		exposed = exposed || !isProxy || c.isProxy(w)
		if isProxy && len(ready) > 0 {
			e.proxies = append(e.proxies, ready[0])
		}
	}
	switch {
	case len(controllers) == 0:
		down.Message = fmt.Sprintf("it was the controller of %s, and no workload is now", k)
		e.failure = &down
	case !running:
		e.failure = &down
	case !exposed:
		down.Message = fmt.Sprintf("it no longer takes requests from outside to the controller of %s", k)
		down.Advice = "Keep the way into the controller as it is, or first move its routes to another class."
		for _, w := range old {
			for _, service := range kube.Filter(graph.ServicesOf(c.before.State, w), takesWebTraffic) {
				down.At = kube.KindService.Of(service)
			}
		}
		e.failure = &down
	}
	return e
}

// isProxy reports whether requests from outside evidently pass through a workload's pods. w may be nil.
func (c *cluster) isProxy(w *observe.Workload) bool {
	if w == nil {
		return false
	}
	for _, container := range w.Spec().Containers {
		for _, port := range container.Ports {
			if port.HostPort == httpPort || w.Spec().HostNetwork && port.ContainerPort == httpPort {
				return true
			}
		}
	}
	return slices.ContainsFunc(graph.ServicesOf(c.State, w), takesWebTraffic)
}

const httpPort = 80

func takesWebTraffic(service *corev1.Service) bool {
	_, hasHTTP := kube.FindServicePort(service, intstr.FromInt32(httpPort))
	return service.DeletionTimestamp == nil && (hasHTTP || isExposed(service))
}

// connectThrough tries a route's backend from its proxies. If those are not known, they may be anywhere.
func (c *cluster) connectThrough(e entrance, service kube.Ref, port intstr.IntOrString) outcome {
	clients := []client{c.outsideClient(network.UnknownPeer, "the route's proxy")}
	if len(e.proxies) > 0 {
		clients = nil
	}
	for _, proxy := range e.proxies {
		admit := func(server *corev1.Pod, port network.Port) network.Decision {
			return c.fabric.Policies().Between(proxy, server, port)
		}
		clients = append(clients, client{name: c.nameOf(proxy), pod: proxy, admit: admit})
	}
	var outcomes []outcome
	for _, from := range clients {
		outcomes = append(outcomes, c.connectToService(from, service, port))
	}
	result := best(outcomes)
	result.failure = cmp.Or(result.failure, e.failure)
	return result
}

// tryCertificate checks the TLS Secret of a route or a Gateway. annotations are those of the object that names it.
func (c *cluster) tryCertificate(route, secret kube.Ref, host string, annotations map[string]string) trial {
	t := trial{
		Edge: Edge{Kind: report.Route, From: route, To: secret, Address: host, Host: host},
		id:   edgeID{kind: report.Route, to: secret, detail: host},
	}
	isIssued := products.AsksForCertificates(annotations, route.Is(kube.KindIngress)) ||
		c.misses(kube.KindCertificate, secret.Namespace) ||
		slices.ContainsFunc(c.routing(kube.KindCertificate, secret.Namespace), func(o *unstructured.Unstructured) bool {
			return kube.StringField(o, "spec", "secretName") == secret.Name
		})
	wasSeen := observe.Find(c.before.Secrets, secret.Namespace, secret.Name) != nil
	isUnseen := c.misses(kube.KindSecret, secret.Namespace) && !wasSeen
	if !isIssued && !isUnseen && observe.Find(c.Secrets, secret.Namespace, secret.Name) == nil {
		t.failure = new(missing(secret, "clients get no valid certificate",
			"Keep or create the Secret, or have cert-manager issue it."))
	}
	return t
}

// routing returns the custom resources of a kind in a namespace.
func (c *cluster) routing(kind kube.Kind, namespace string) []*unstructured.Unstructured {
	return kube.Filter(observe.InNamespace(c.Routing, namespace), func(o *unstructured.Unstructured) bool {
		return kube.Kind(o.GroupVersionKind().GroupKind()) == kind
	})
}
