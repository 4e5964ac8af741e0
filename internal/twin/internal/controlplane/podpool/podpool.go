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
	// swept is how many pods were left after the last sweep.
	swept int

	decoded decodedPods
}

// Share returns an equal pod that an informer holds already, if there is one.
// Otherwise it returns pod itself, from which it has removed the managed fields.
func (p *Pool) Share(pod *corev1.Pod) *corev1.Pod {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.latest[pod.UID].Value()
	if known != nil && isSameVersion(known, pod) {
		return known
	}
	if pod.ManagedFields != nil { // a pod that is shared already must not be written to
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

// isSameVersion reports whether two pods with one UID have the same content.
func isSameVersion(a, b *corev1.Pod) bool {
	// A dump may repeat a UID.
	isSamePod := a.Name == b.Name && a.Namespace == b.Namespace
	// The scheduler watches only pods that have not ended. It gets a pod that ends with the new resource version
	// and the old content, from k8s.io/apiserver/pkg/storage/cacher/cache_watcher.go.
	return isSamePod && a.ResourceVersion == b.ResourceVersion && a.Status.Phase == b.Status.Phase
}

// sweep forgets the pods that no informer holds any more.
// It is called whenever the pool has doubled, so it costs a constant for each pod.
func (p *Pool) sweep() {
	maps.DeleteFunc(p.latest, func(_ types.UID, pod weak.Pointer[corev1.Pod]) bool { return pod.Value() == nil })
	p.swept = len(p.latest)
}
