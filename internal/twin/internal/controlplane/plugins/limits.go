package controlplane

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/apps"
	"k8s.io/kubernetes/pkg/apis/autoscaling"
)

// Limits keeps a small change from making a twin grow without end. Zero is no limit.
type Limits struct {
	// Replicas is how many a StatefulSet may ask for. Its controller builds a pod in memory
	// for each of them whenever it looks at the set, long before it creates them.
	Replicas int
	// PodsPerOwner is how many pods one controller may have at once, and Pods how many there may be in all.
	// Pods that have ended do not count, or a storm could not be mended. Upstream's pod collector bounds those.
	PodsPerOwner, Pods int
	// Passed, if set, is told of each request that is refused.
	Passed func(error)
}

// limiter is the admission step that enforces Limits, and counts the pods that are made.
type limiter struct {
	*admission.Handler
	Limits
	podsMade atomic.Int64

	mu      sync.Mutex
	pods    int
	byOwner map[types.UID]int
}

func newLimiter(limits Limits, factory informers.SharedInformerFactory) (*limiter, error) {
	l := &limiter{Handler: admission.NewHandler(admission.Create, admission.Update), Limits: limits, byOwner: map[types.UID]int{}}
	if limits.Pods == 0 {
		return l, nil
	}
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { l.count(pod, +1) },
		DeleteFunc: func(pod any) { l.count(pod, -1) },
		UpdateFunc: func(old, pod any) { // it may have ended, or have another owner
			l.count(old, -1)
			l.count(pod, +1)
		},
	})
	return l, err
}

func (l *limiter) count(object any, change int) {
	if gone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = gone.Obj
	}
	pod, ok := object.(*corev1.Pod)
	if !ok || podutil.IsPodTerminal(pod) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pods += change
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if l.byOwner[owner.UID] += change; l.byOwner[owner.UID] == 0 {
			delete(l.byOwner, owner.UID)
		}
	}
}

func (l *limiter) Validate(_ context.Context, attrs admission.Attributes, _ admission.ObjectInterfaces) error {
	var err error
	switch attrs.GetResource().GroupResource() {
	case appsv1.Resource("statefulsets"):
		err = l.checkReplicas(attrs)
	case corev1.Resource("pods"):
		err = l.checkPod(attrs)
	}
	if err == nil {
		return nil
	}
	if l.Passed != nil {
		l.Passed(err)
	}
	return admission.NewForbidden(attrs, err)
}

// checkReplicas lets a set that is past the limit already stay as it is, or shrink.
func (l *limiter) checkReplicas(attrs admission.Attributes) error {
	replicas := replicasOf(attrs.GetObject())
	if l.Replicas == 0 || replicas <= max(l.Replicas, replicasOf(attrs.GetOldObject())) {
		return nil
	}
	return TooManyReplicas(attrs.GetNamespace(), attrs.GetName(), replicas, l.Replicas)
}

// TooManyReplicas is the error for a StatefulSet that is past the limit.
func TooManyReplicas(namespace, name string, replicas, limit int) error {
	return fmt.Errorf("the StatefulSet %s/%s asks for %d replicas, and kubedry's limit for this cluster is %d; --max-pods raises it", namespace, name, replicas, limit)
}

func replicasOf(object runtime.Object) int {
	switch object := object.(type) {
	case *apps.StatefulSet:
		return int(object.Spec.Replicas)
	case *autoscaling.Scale:
		return int(object.Spec.Replicas)
	}
	return 0
}

func (l *limiter) checkPod(attrs admission.Attributes) error {
	pod, ok := attrs.GetObject().(metav1.Object)
	if !ok || attrs.GetOperation() != admission.Create || attrs.GetSubresource() != "" {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch owner := metav1.GetControllerOfNoCopy(pod); {
	case l.Pods == 0:
	case l.pods >= l.Pods:
		return fmt.Errorf("the lab has %d pods, which is kubedry's limit for it; lab up --max-pods raises that", l.Pods)
	case owner != nil && l.byOwner[owner.UID] >= l.PodsPerOwner:
		return fmt.Errorf("%s %s has %d pods, which is kubedry's limit in this lab; lab up --max-pods raises that", owner.Kind, owner.Name, l.PodsPerOwner)
	}
	if !attrs.IsDryRun() {
		l.podsMade.Add(1)
	}
	return nil
}

// PodsMade returns how many new pods have been admitted since the start.
func (c *ControlPlane) PodsMade() int { return int(c.limiter.podsMade.Load()) }
