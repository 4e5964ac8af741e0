package standin

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// operatorDelay is how long an operator takes to react. It is longer than a pod takes to be told to stop,
// so an operator that is deleted together with its objects does nothing for them.
const operatorDelay = 2 * time.Second

// operators finds the pods that would act on the API if their programs ran.
// The evidence is a ready pod whose ServiceAccount has an explicit permission for the action.
type operators struct {
	pods        corelisters.PodLister
	permissions rbac.Permissions
	real        RealOperators
	// changed fires when an operator may have come or gone.
	changed trigger
	// source is set by learn, before any stand-in starts.
	source sourceOperators

	mu sync.Mutex
	// found has the answers since the last change. Each takes a pass over all pods.
	found map[permission]*corev1.Pod
}

// permission is the right to use either of two verbs on a resource. An empty namespace means all namespaces.
type permission struct {
	resource  schema.GroupResource
	namespace string
	verbs     [2]string
	// serving, if set, is the finalizer or the readiness gate that the permission is needed for.
	serving string
}

func newOperators(factory informers.SharedInformerFactory, running RealOperators) *operators {
	o := &operators{
		real:        running,
		pods:        factory.Core().V1().Pods().Lister(),
		permissions: rbac.NewPermissions(factory),
		found:       map[permission]*corev1.Pod{},
	}
	for _, informer := range []cache.SharedIndexInformer{
		factory.Core().V1().Pods().Informer(),
		factory.Apps().V1().Deployments().Informer(),
		factory.Rbac().V1().Roles().Informer(),
		factory.Rbac().V1().RoleBindings().Informer(),
		factory.Rbac().V1().ClusterRoles().Informer(),
		factory.Rbac().V1().ClusterRoleBindings().Informer(),
	} {
		onEvent(informer, func(any, watch.EventType) {
			o.mu.Lock()
			clear(o.found)
			o.mu.Unlock()
			o.changed.fire()
		})
	}
	return o
}

// controllerOf returns a pod that may watch or update resource in all namespaces, or nil.
func (o *operators) controllerOf(resource schema.GroupResource) *corev1.Pod {
	return o.find(permission{resource: resource, verbs: [2]string{"watch", "update"}})
}

func (o *operators) find(wanted permission) *corev1.Pod {
	o.mu.Lock()
	defer o.mu.Unlock()
	pod, known := o.found[wanted]
	if !known {
		pods, _ := o.pods.List(labels.Everything()) // a lister never fails
		if wanted.serving != "" {
			pods = o.source.withoutUnrelated(pods, wanted)
		}
		pod = o.permissions.Among(pods).Find(wanted.resource, wanted.namespace, wanted.verbs[:]...)
		o.found[wanted] = pod
	}
	return pod
}

// realWritersOf returns the pods whose own programs run, and may write a resource in a namespace.
// An empty namespace means all namespaces.
func (o *operators) realWritersOf(resource schema.GroupResource, namespace string) []*corev1.Pod {
	pods, _ := o.pods.List(labels.Everything()) // a lister never fails
	return kube.Filter(pods, func(pod *corev1.Pod) bool {
		account := rbac.AccountOf(pod.Namespace, &pod.Spec)
		return o.real.Runs(pod) && o.permissions.Grants(account, resource, namespace, "update", "patch")
	})
}

// isServedForReal reports whether a finalizer or a readiness gate is that of an operator whose own program runs.
func (o *operators) isServedForReal(wanted permission) bool {
	domain := vendorDomain(wanted.serving)
	return slices.ContainsFunc(o.realWritersOf(wanted.resource, wanted.namespace), func(pod *corev1.Pod) bool {
		isOfOwnKind := domain == "" && kube.IsCustomGroup(wanted.resource.Group)
		return isOfOwnKind || isOfDomain(o.permissions, rbac.AccountOf(pod.Namespace, &pod.Spec), domain)
	})
}

// withAccount returns subject followed by the ServiceAccount of operator, for the log of assumptions.
func withAccount(subject string, operator *corev1.Pod) string {
	account := rbac.AccountOf(operator.Namespace, &operator.Spec)
	return fmt.Sprintf("%s (ServiceAccount %s/%s)", subject, account.Namespace, account.Name)
}

// errOperatorGone is returned by work whose operator went away just after it was found.
var errOperatorGone = errors.New("the operator is no longer running")
