package controlplane

import (
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
)

// podPool has the version of each pod that an informer last saw.
type podPool struct {
	mu     sync.Mutex
	latest map[types.UID]weak.Pointer[corev1.Pod]
}

// SharePods has a factory that is not started yet keep the same pods in memory as the others, none of which may change
// one anyway. Four copies of each would be most of a big twin's memory. As upstream's do, they lack their managed fields.
func (c *ControlPlane) SharePods(factory informers.SharedInformerFactory) error {
	return factory.Core().V1().Pods().Informer().SetTransform(func(obj any) (any, error) {
		if pod, ok := obj.(*corev1.Pod); ok {
			return c.pods.share(pod), nil
		}
		return obj, nil
	})
}

func (p *podPool) share(pod *corev1.Pod) *corev1.Pod {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The scheduler watches only pods that have not ended. One that ends leaves its view with the new version number and the old content.
	if known := p.latest[pod.UID].Value(); known != nil && known.ResourceVersion == pod.ResourceVersion && known.Status.Phase == pod.Status.Phase &&
		known.Name == pod.Name && known.Namespace == pod.Namespace { // a dump may repeat a UID
		return known
	}
	if pod.ManagedFields != nil { // an informer may pass one that is shared already
		pod.ManagedFields = nil
	}
	p.latest[pod.UID] = weak.Make(pod)
	return pod
}
