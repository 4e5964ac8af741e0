package node

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/flowcontrol"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/kubelet/eviction"
	"k8s.io/kubernetes/pkg/kubelet/images"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
)

// The kubelet's defaults for restarts and pulls.
const (
	initialBackOff    = 10 * time.Second
	maxBackOff        = 5 * time.Minute
	crashBackOffReset = 10 * time.Minute
	// backOffSteps is how many failures reach maxBackOff.
	backOffSteps = 6
)

// noticeDelay is how long a kubelet takes to hear of a pod. It also lets the
// shared caches catch up with whatever was written together with the pod.
const noticeDelay = 20 * time.Millisecond

type kubelet struct {
	fleet    *Fleet
	name     string
	machine  *corev1.Node // the node as it was when the kubelet started
	client   kubernetes.Interface
	recorder record.EventRecorder
	// trouble is why a copied node was not ready. It stays so.
	trouble error

	admitters    []lifecycle.PodAdmitHandler
	eviction     eviction.Manager
	store        *imageStore
	images       images.ImageManager
	crashBackOff *flowcontrol.Backoff
	addresses    *addressPool

	arrived, statusStale signal

	mu       sync.Mutex
	workers  map[types.UID]*worker
	arrivals []*worker // not yet through admission
	inUse    map[corev1.UniqueVolumeName]int
}

func (f *Fleet) newKubelet(node *corev1.Node) (*kubelet, error) {
	recorder := f.events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubelet", Host: node.Name})
	k := &kubelet{
		fleet: f, name: node.Name, machine: node.DeepCopy(), client: f.Client(node.Name), recorder: recorder,
		store:        newImageStore(f.Oracle, node),
		crashBackOff: flowcontrol.NewBackOff(initialBackOff, maxBackOff),
		arrived:      newSignal(), statusStale: newSignal(),
		workers: map[types.UID]*worker{},
		inUse:   map[corev1.UniqueVolumeName]int{},
	}
	k.addresses = newAddressPool(node, k.hostIPs())
	k.images = k.store.manager(recorder)
	k.crashBackOff.HasExpiredFunc = func(event, last time.Time, _ time.Duration) bool {
		return event.Sub(last) > crashBackOffReset
	}
	if err := k.buildAdmission(); err != nil {
		return nil, fmt.Errorf("node %s: %w", node.Name, err)
	}
	return k, nil
}

func (k *kubelet) start(ctx context.Context) {
	k.eviction.Start(ctx, sharedDisk{}, k.activePods, k.isFinished, evictionPeriod)
	go k.renewLease(ctx)
	go k.reportStatus(ctx)
	go k.admitArrivals(ctx)
}

func (k *kubelet) podChanged(pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w := k.workers[podKey(pod)]; w != nil {
		w.update(pod)
		return
	}
	w := newWorker(k, pod)
	k.workers[podKey(pod)] = w
	k.arrivals = append(k.arrivals, w)
	k.arrived.raise()
}

func (k *kubelet) podRemoved(pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	w := k.workers[podKey(pod)]
	if w == nil {
		return
	}
	if !isMirror(pod) {
		delete(k.workers, podKey(pod))
	}
	w.remove(pod.UID)
}

// admitArrivals takes new pods one at a time, oldest first, as the kubelet's main loop does.
func (k *kubelet) admitArrivals(ctx context.Context) {
	for k.arrived.wait(ctx, time.Time{}) && sleep(ctx, noticeDelay) {
		k.mu.Lock()
		batch := k.arrivals
		k.arrivals = nil
		k.mu.Unlock()
		slices.SortStableFunc(batch, func(a, b *worker) int {
			return a.pod.CreationTimestamp.Compare(b.pod.CreationTimestamp.Time)
		})
		for _, w := range batch {
			if podutil.IsPodTerminal(w.pod) {
				go w.awaitDeletion(ctx)
			} else if result := k.admit(ctx, w.pod); !result.Admit {
				go w.reject(ctx, result)
			} else {
				w.share()
				go w.run(ctx)
			}
		}
	}
}

func (k *kubelet) activity() []Activity {
	k.mu.Lock()
	workers := slices.Collect(maps.Values(k.workers))
	k.mu.Unlock()
	var active []Activity
	for _, w := range workers {
		if a := w.shared.Load(); a != nil {
			active = append(active, *a)
		}
	}
	return active
}

// activePods returns the pods that hold resources on this node.
func (k *kubelet) activePods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, a := range k.activity() {
		pods = append(pods, a.Pod)
	}
	return pods
}

func (k *kubelet) worker(pod *corev1.Pod) *worker {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.workers[podKey(pod)]
}

func (k *kubelet) isFinished(pod *corev1.Pod) bool {
	w := k.worker(pod)
	return w == nil || w.shared.Load() == nil
}

// node returns the Node as the API last showed it.
func (k *kubelet) node() *corev1.Node {
	if node, err := k.fleet.nodes.Get(k.name); err == nil {
		return node
	}
	return k.machine
}

func (k *kubelet) ref() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: k.name, UID: types.UID(k.name)}
}
