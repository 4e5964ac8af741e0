// Package podpool lets the informers of one process keep a single copy of each pod.
package podpool

import (
	"maps"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Pool has the version of each pod that an informer last saw. The zero value is ready for concurrent use.
type Pool struct {
	mu     sync.Mutex
	latest map[types.UID]weak.Pointer[corev1.Pod]
	// swept is how many were left after the last sweep.
	swept int
}

// Share returns a pod that is the same as this one, if an informer holds such a pod, and otherwise this one without its managed fields.
func (p *Pool) Share(pod *corev1.Pod) *corev1.Pod {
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
	if p.latest == nil {
		p.latest = map[types.UID]weak.Pointer[corev1.Pod]{}
	}
	p.latest[pod.UID] = weak.Make(pod)
	if len(p.latest) > 2*p.swept {
		p.sweep()
	}
	return pod
}

// sweep forgets the pods that no informer holds any more. Done whenever the pool has doubled, it costs a constant for each pod.
func (p *Pool) sweep() {
	maps.DeleteFunc(p.latest, func(_ types.UID, pod weak.Pointer[corev1.Pod]) bool { return pod.Value() == nil })
	p.swept = len(p.latest)
}
