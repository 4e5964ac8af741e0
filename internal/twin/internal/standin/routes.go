package standin

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/gatewayapi"
	"github.com/kubedry/kubedry/internal/twin/internal/routing"
)

// routesDelay is how long the controllers of routes take to act on a change.
const routesDelay = 200 * time.Millisecond

// routes stands in for the controllers of a lab's Ingresses and Gateways. A rehearsal has none, since its analysis
// tries the routes by itself.
type routes struct {
	env      Env
	planner  routing.Planner
	queue    workqueue.TypedDelayingInterface[string]
	recorder record.EventRecorder
	// warned has the warnings of the last plan, each after the UID of its Ingress.
	warned sets.Set[string]

	ingresses, classes, services, pods, deployments, daemonSets cache.SharedIndexInformer

	mu sync.Mutex
	// resources has the kinds of Gateway API that the cluster has defined.
	resources map[kube.Kind]*customResource
}

// startRoutes keeps env.Router and the status of the routes in step with the cluster, until ctx ends.
func startRoutes(ctx context.Context, env Env, crds cache.SharedIndexInformer) {
	core, apps, networking := env.Informers.Core().V1(), env.Informers.Apps().V1(), env.Informers.Networking().V1()
	events := record.NewBroadcaster(record.WithContext(ctx))
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: env.Clients.Kube.CoreV1().Events("")})
	r := &routes{
		env:         env,
		planner:     routing.Planner{IsAsCopied: env.Source.isUnchanged, RunsForReal: env.Real.Runs},
		queue:       newQueue(ctx),
		recorder:    events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "ingress-controller"}),
		ingresses:   networking.Ingresses().Informer(),
		classes:     networking.IngressClasses().Informer(),
		services:    core.Services().Informer(),
		pods:        core.Pods().Informer(),
		deployments: apps.Deployments().Informer(),
		daemonSets:  apps.DaemonSets().Informer(),
		resources:   map[kube.Kind]*customResource{},
	}
	secrets, namespaces := core.Secrets().Informer(), core.Namespaces().Informer()
	env.Informers.Start(ctx.Done())
	env.Informers.WaitForCacheSync(ctx.Done())
	for _, informer := range []cache.SharedIndexInformer{r.ingresses, r.classes, r.services, secrets, namespaces} {
		onEvent(informer, r.changed)
	}
	onEvent(r.pods, func(pod *corev1.Pod, event watch.EventType) {
		if r.servesRoutes(pod) {
			r.changed(pod, event)
		}
	})
	for _, name := range []string{"gatewayclasses", "gateways", "httproutes", "referencegrants"} {
		defined := func(kind kube.Kind, resource schema.GroupVersionResource) { r.watch(ctx, kind, resource) }
		whenDefined(crds, schema.GroupResource{Group: kube.GatewayGroup, Resource: name}, defined)
	}
	startWorker(ctx, r.queue, r.sync)
}

func (r *routes) changed(metav1.Object, watch.EventType) { r.queue.AddAfter("routes", routesDelay) }

func (r *routes) watch(ctx context.Context, kind kube.Kind, resource schema.GroupVersionResource) {
	watched := newCustomResource(r.env, kind, resource)
	onEvent(watched.informer, r.changed)
	go watched.informer.RunWithContext(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resources[kind] = watched
}

// resource returns nil for a kind that is not defined.
func (r *routes) resource(kind kube.Kind) *customResource {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.resources[kind]
}

// servesRoutes reports whether a pod is an ingress controller, or the proxy of a Gateway.
func (r *routes) servesRoutes(pod *corev1.Pod) bool {
	isServed := func(class *networkingv1.IngressClass) bool { return routing.IsControllerOf(pod, class) }
	return pod.Labels[gatewayapi.GatewayNameLabel] != "" ||
		slices.ContainsFunc(cached[*networkingv1.IngressClass](r.classes), isServed)
}

// cached returns all the objects that an informer has.
func cached[T metav1.Object](informer cache.SharedIndexInformer) []T {
	var objects []T
	for _, item := range informer.GetStore().List() {
		objects = append(objects, item.(T))
	}
	return objects
}

func (r *routes) cluster() routing.Cluster {
	core := r.env.Informers.Core().V1()
	all := func(kind kube.Kind) []*unstructured.Unstructured {
		if resource := r.resource(kind); resource != nil {
			return cached[*unstructured.Unstructured](resource.informer)
		}
		return nil
	}
	pods := cached[*corev1.Pod](r.pods)
	addTemplate := func(namespace string, template corev1.PodTemplateSpec) {
		template.Namespace = namespace
		pods = append(pods, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
	}
	for _, deployment := range cached[*appsv1.Deployment](r.deployments) {
		addTemplate(deployment.Namespace, deployment.Spec.Template)
	}
	for _, daemonSet := range cached[*appsv1.DaemonSet](r.daemonSets) {
		addTemplate(daemonSet.Namespace, daemonSet.Spec.Template)
	}
	return routing.Cluster{
		IngressClasses:  cached[*networkingv1.IngressClass](r.classes),
		Ingresses:       cached[*networkingv1.Ingress](r.ingresses),
		GatewayClasses:  all(kube.KindGatewayClass),
		Gateways:        all(kube.KindGateway),
		HTTPRoutes:      all(kube.KindHTTPRoute),
		ReferenceGrants: all(kube.KindReferenceGrant),
		Pods:            kube.Filter(pods, r.servesRoutes),
		Services:        cached[*corev1.Service](r.services),
		Secret: func(namespace, name string) *corev1.Secret {
			secret, _ := core.Secrets().Lister().Secrets(namespace).Get(name) // it is nil if there is none
			return secret
		},
		Namespace: func(name string) *corev1.Namespace {
			namespace, _ := core.Namespaces().Lister().Get(name) // it is nil if there is none
			return namespace
		},
	}
}

func (r *routes) sync(ctx context.Context, _ string) error {
	plan := r.planner.Plan(r.cluster())
	r.env.Router.Apply(ctx, plan)

	warned := sets.New[string]()
	for _, w := range plan.Warnings {
		key := string(w.Ingress.UID) + w.Message
		if !r.warned.Has(key) {
			r.recorder.Event(w.Ingress, corev1.EventTypeWarning, w.Reason, w.Message)
		}
		warned.Insert(key)
	}
	r.warned = warned

	var errs []error
	for _, ingress := range plan.Ingresses {
		client := r.env.Clients.Kube.NetworkingV1().Ingresses(ingress.Namespace)
		_, err := client.UpdateStatus(ctx, ingress, metav1.UpdateOptions{})
		errs = append(errs, err)
	}
	for _, object := range plan.Resources {
		client := r.resource(kube.Kind(object.GroupVersionKind().GroupKind())).client.Namespace(object.GetNamespace())
		_, err := client.UpdateStatus(ctx, object, metav1.UpdateOptions{})
		errs = append(errs, err)
	}
	// An object may be gone, or its kind may have no status subresource.
	return errors.Join(slices.DeleteFunc(errs, apierrors.IsNotFound)...)
}
