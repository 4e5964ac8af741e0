package plugins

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
	// Replicas is how many replicas a StatefulSet may ask for. Whenever it looks at a set,
	// k8s.io/kubernetes/pkg/controller/statefulset/stateful_set_control.go builds a pod in memory for each.
	Replicas int
	// Pods is how many pods there may be at once. Pods that have ended do not count, or a storm could not be fixed.
	// Upstream's garbage collection of pods bounds those.
	Pods int
	// PodsPerOwner is how many of those pods one controller may have. It must be set if Pods is.
	PodsPerOwner int
	// OnRefusal, if set, is told of each request that is refused.
	OnRefusal func(error)
}

// Limiter enforces Limits, and counts the pods that are created.
type Limiter struct {
	*admission.Handler
	limits      Limits
	podsCreated atomic.Int64

	mu          sync.Mutex
	pods        int
	podsByOwner map[types.UID]int
}

// NewLimiter returns a Limiter that counts the pods of factory, which the caller starts.
func NewLimiter(limits Limits, factory informers.SharedInformerFactory) (*Limiter, error) {
	l := &Limiter{
		Handler:     admission.NewHandler(admission.Create, admission.Update),
		limits:      limits,
		podsByOwner: map[types.UID]int{},
	}
	if limits.Pods == 0 {
		return l, nil
	}
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { l.count(pod, +1) },
		DeleteFunc: func(pod any) { l.count(pod, -1) },
		UpdateFunc: func(old, pod any) { // the pod may have ended, or have another owner
			l.count(old, -1)
			l.count(pod, +1)
		},
	})
	return l, err
}

// PodsCreated returns how many new pods have been admitted.
func (l *Limiter) PodsCreated() int { return int(l.podsCreated.Load()) }

func (l *Limiter) count(object any, change int) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	pod, ok := object.(*corev1.Pod)
	if !ok || podutil.IsPodTerminal(pod) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pods += change
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return
	}
	l.podsByOwner[owner.UID] += change
	if l.podsByOwner[owner.UID] == 0 {
		delete(l.podsByOwner, owner.UID)
	}
}

// Validate implements admission.ValidationInterface.
func (l *Limiter) Validate(_ context.Context, request admission.Attributes, _ admission.ObjectInterfaces) error {
	var err error
	switch request.GetResource().GroupResource() {
	case appsv1.Resource("statefulsets"):
		err = l.checkReplicas(request)
	case corev1.Resource("pods"):
		err = l.admitPod(request)
	}
	if err == nil {
		return nil
	}
	if l.limits.OnRefusal != nil {
		l.limits.OnRefusal(err)
	}
	return admission.NewForbidden(request, err)
}

// checkReplicas refuses a StatefulSet that grows past the limit. One that is past it already may stay so, or shrink.
func (l *Limiter) checkReplicas(request admission.Attributes) error {
	replicas := replicasOf(request.GetObject())
	allowed := max(l.limits.Replicas, replicasOf(request.GetOldObject()))
	if l.limits.Replicas == 0 || replicas <= allowed {
		return nil
	}
	return TooManyReplicas(request.GetNamespace(), request.GetName(), replicas, l.limits.Replicas)
}

// TooManyReplicas returns the error for a StatefulSet that is past the limit.
func TooManyReplicas(namespace, name string, replicas, limit int) error {
	return fmt.Errorf("the StatefulSet %s/%s asks for %d replicas, and kubedry's limit for this cluster is %d; "+
		"--max-pods raises it", namespace, name, replicas, limit)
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

// admitPod checks and counts a request that creates a pod. It lets any other request pass.
func (l *Limiter) admitPod(request admission.Attributes) error {
	pod, ok := request.GetObject().(metav1.Object)
	if !ok || request.GetOperation() != admission.Create || request.GetSubresource() != "" {
		return nil
	}
	if err := l.checkRoomFor(pod); err != nil {
		return err
	}
	if !request.IsDryRun() {
		l.podsCreated.Add(1)
	}
	return nil
}

func (l *Limiter) checkRoomFor(pod metav1.Object) error {
	if l.limits.Pods == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pods >= l.limits.Pods {
		return fmt.Errorf("the lab has %d pods, which is kubedry's limit for it; lab up --max-pods raises that",
			l.limits.Pods)
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner != nil && l.podsByOwner[owner.UID] >= l.limits.PodsPerOwner {
		return fmt.Errorf("%s %s has %d pods, which is kubedry's limit in this lab; lab up --max-pods raises that",
			owner.Kind, owner.Name, l.limits.PodsPerOwner)
	}
	return nil
}
