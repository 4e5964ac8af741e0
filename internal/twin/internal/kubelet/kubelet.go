package kubelet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/flowcontrol"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/kubelet/images"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/host"
)

// The kubelet's defaults for restarts and pulls.
const (
	initialBackOff = 10 * time.Second
	maxBackOff     = 5 * time.Minute
	// backOffSteps is how many failures reach maxBackOff.
	backOffSteps = 6
)

// noticeDelay is how long a kubelet takes to hear of a pod. It also lets the
// shared caches catch up with whatever was written together with the pod.
const noticeDelay = 20 * time.Millisecond

type kubelet struct {
	fleet       *Fleet
	name        string
	initialNode *corev1.Node // the node as it was when the machine was made
	client      kubernetes.Interface
	recorder    record.EventRecorder
	// trouble is why a copied node was not ready. It stays so.
	notReadyCause error
	// networked is when a new machine first has its network.
	networkReadyAt time.Time
	// adopted is set for the node of a copy, whose first start is no start to the API.
	adopted       bool
	initialConfig *kubeletconfig.KubeletConfiguration
	// seeded has, for the text of each manifest that was made from a copied mirror pod, that pod.
	copiedMirrors map[string]*corev1.Pod
	// firstAPIFlags is nil until the node has run an API server.
	firstAPIFlags atomic.Pointer[apiFlags]
	// spared is set if the last renewal of its lease did not have to be written.
	leaseWriteSkipped atomic.Bool
	// stirred is set when a pod's activity may have changed.
	usageChanged atomic.Bool

	host         *host.Machine
	imageStore   *imageStore
	imageManager images.ImageManager
	crashBackOff *flowcontrol.Backoff
	addresses    *addressPool

	arrived, statusStale, manifestsChanged signal

	mu           sync.Mutex
	workers      map[types.UID]*worker
	arrivals     []*worker // not yet through admission
	volumesInUse map[corev1.UniqueVolumeName]int
	// latest is the last start of the kubelet's process, and runtime lasts while containerd runs.
	latest  *kubeletProcess
	runtime context.Context
	// resumed is closed and replaced when either starts.
	serviceStarted chan struct{}
}

func (f *Fleet) newKubelet(ctx context.Context, node *corev1.Node, agent string) *kubelet {
	recorder := f.events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubelet", Host: node.Name})
	k := &kubelet{
		fleet: f, name: node.Name, initialNode: node.DeepCopy(), client: f.Client(node.Name), recorder: recorder,
		imageStore:   newImageStore(f.Behaviour, node),
		crashBackOff: flowcontrol.NewBackOff(initialBackOff, maxBackOff),
		arrived:      newSignal(), statusStale: newSignal(), manifestsChanged: newSignal(), serviceStarted: make(chan struct{}), copiedMirrors: map[string]*corev1.Pod{},
		workers:      map[types.UID]*worker{},
		volumesInUse: map[corev1.UniqueVolumeName]int{},
	}
	k.addresses = newAddressPool(node, k.hostIPs())
	k.imageManager = k.imageStore.manager(recorder)
	k.crashBackOff.HasExpiredFunc = func(event, last time.Time, _ time.Duration) bool {
		return event.Sub(last) > kube.CrashBackOffReset
	}
	k.host = host.New(ctx, host.Options{Name: k.name, IPs: k.hostIPs(), Fabric: f.Fabric, Resources: k.resources, Containers: k.containers})
	k.host.System.Pool = f.shells
	k.writeConfigFiles()
	k.writeCNIConfig(agent)
	return k
}

func (k *kubelet) logf(format string, args ...any) { k.host.Logf(kubeletUnit, format, args...) }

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
	for k.arrived.wait(ctx, time.Time{}) && sleep(ctx, noticeDelay) && k.waitUntilRunning(ctx) {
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
				w.storeActivity()
				go w.run(ctx)
			}
		}
	}
}

// forget drops the worker of a static pod that has ended, so that its manifest may start another.
func (k *kubelet) forget(w *worker) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.workers, podKey(w.pod))
	k.manifestsChanged.raise()
}

func (k *kubelet) allWorkers() []*worker {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.AppendSeq(make([]*worker, 0, len(k.workers)), maps.Values(k.workers))
}

func (k *kubelet) activity() []PodActivity {
	var active []PodActivity
	for _, w := range k.allWorkers() {
		if a := w.activity.Load(); a != nil {
			active = append(active, a.live())
		}
	}
	return active
}

// activePods returns the pods that hold resources on this node.
func (k *kubelet) activePods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, w := range k.allWorkers() {
		if a := w.activity.Load(); a != nil {
			pods = append(pods, a.Pod)
		}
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
	return w == nil || w.activity.Load() == nil
}

// node returns the Node as the API last showed it.
func (k *kubelet) node() *corev1.Node {
	if node, err := k.fleet.nodes.Get(k.name); err == nil {
		return node
	}
	return k.initialNode
}

func (k *kubelet) ref() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: k.name, UID: types.UID(k.name)}
}
