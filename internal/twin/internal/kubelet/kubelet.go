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

// The back-off of restarts and of image pulls has the defaults in k8s.io/kubernetes/pkg/kubelet/kubelet.go.
const (
	initialBackOff = 10 * time.Second
	maxBackOff     = 5 * time.Minute
	// backOffSteps is how many failures it takes to reach maxBackOff.
	backOffSteps = 6
)

// noticeDelay is how long a kubelet takes to hear of a pod. It also lets the
// shared caches catch up with whatever was written together with the pod.
const noticeDelay = 20 * time.Millisecond

// kubelet is the kubelet of one node. It outlasts restarts of its process and reboots of the node.
type kubelet struct {
	fleet    *Fleet
	name     string
	client   kubernetes.Interface
	recorder record.EventRecorder

	// initialNode is the Node as it was registered or copied.
	initialNode *corev1.Node
	// initialConfig stands in for the configuration until the process has first started.
	initialConfig *kubeletconfig.KubeletConfiguration
	// adopted is set for a copied node. Its kubelet's first start does not show in the API.
	adopted bool
	// notReadyCause is why a copied node was not Ready. Such a node never becomes Ready.
	notReadyCause error
	// networkReadyAt is when a new node first has its network.
	networkReadyAt time.Time
	// copiedMirrors has each copied mirror pod, by the text of the manifest that was written for it.
	copiedMirrors map[string]*corev1.Pod
	// originalComponents has the static pod that the node first had for each component of the control plane.
	originalComponents map[string]originalComponent

	// leaseWriteSkipped is set if the last renewal of the Lease did not have to be written.
	leaseWriteSkipped atomic.Bool
	// usageChanged is set when a pod's activity may have changed since the eviction manager last looked.
	usageChanged atomic.Bool

	host         *host.Machine
	imageStore   *imageStore
	imageManager images.ImageManager
	crashBackOff *flowcontrol.Backoff
	addresses    *addressPool
	plugins      plugins

	// These wake admitArrivals, reportStatus and watchManifests.
	arrived, statusStale, manifestsChanged signal

	mu sync.Mutex
	// workers has the worker of each pod, by podKey.
	workers map[types.UID]*worker
	// arrivals has the workers whose pods have not yet been through admission.
	arrivals []*worker
	// volumesInUse counts the pods that use each attachable volume.
	volumesInUse map[corev1.UniqueVolumeName]int
	// latest is the kubelet's process as it was last started.
	latest *kubeletProcess
	// runtime lasts for as long as containerd runs.
	runtime context.Context
	// serviceStarted is closed and replaced whenever the kubelet or containerd starts.
	serviceStarted chan struct{}
}

// newKubelet returns a kubelet that has not started, on a machine that has its configuration files.
func (f *Fleet) newKubelet(ctx context.Context, node *corev1.Node, cniDaemonSet string) *kubelet {
	recorder := f.events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubelet", Host: node.Name})
	k := &kubelet{
		fleet:            f,
		name:             node.Name,
		client:           f.Client(node.Name),
		recorder:         recorder,
		initialNode:      node.DeepCopy(),
		copiedMirrors:    map[string]*corev1.Pod{},
		imageStore:       newImageStore(f.Behaviour, node),
		crashBackOff:     flowcontrol.NewBackOff(initialBackOff, maxBackOff),
		arrived:          newSignal(),
		statusStale:      newSignal(),
		manifestsChanged: newSignal(),
		workers:          map[types.UID]*worker{},
		volumesInUse:     map[corev1.UniqueVolumeName]int{},
		serviceStarted:   make(chan struct{}),
	}
	k.originalComponents = map[string]originalComponent{}
	k.addresses = newAddressPool(node, k.hostIPs())
	k.imageManager = k.imageStore.manager(recorder)
	k.crashBackOff.HasExpiredFunc = func(event, last time.Time, _ time.Duration) bool {
		return event.Sub(last) > kube.CrashBackOffReset
	}
	k.host = host.New(ctx, host.Options{
		Name:       k.name,
		IPs:        k.hostIPs(),
		Fabric:     f.Fabric,
		Resources:  k.resources,
		Containers: k.containers,
	})
	k.host.System.Pool = f.shells
	k.writeConfigFiles()
	k.writeCNIConfig(cniDaemonSet)
	return k
}

// logf writes a line to the kubelet's journal on its node.
func (k *kubelet) logf(format string, args ...any) { k.host.Logf(kubeletUnit, format, args...) }

// podChanged passes a pod to its worker. A new pod gets a worker, and is queued for admission.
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

// podRemoved tells a pod's worker that the pod has left the API. A static pod keeps its worker.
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

// admitArrivals takes new pods through admission one at a time, oldest first, and starts their workers.
// It mirrors HandlePodAdditions in k8s.io/kubernetes/pkg/kubelet/kubelet.go.
func (k *kubelet) admitArrivals(ctx context.Context) {
	for k.arrived.wait(ctx, time.Time{}) {
		sleep(ctx, noticeDelay)
		if !k.waitUntilRunning(ctx) {
			return
		}
		for _, w := range k.takeArrivals() {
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

// takeArrivals empties the queue for admission, and returns its workers with the oldest pod first.
func (k *kubelet) takeArrivals() []*worker {
	k.mu.Lock()
	arrivals := k.arrivals
	k.arrivals = nil
	k.mu.Unlock()
	slices.SortStableFunc(arrivals, func(a, b *worker) int {
		return a.pod.CreationTimestamp.Compare(b.pod.CreationTimestamp.Time)
	})
	return arrivals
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

// activity returns the present activity of each pod that holds resources on this node.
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

// worker returns the worker of a pod, or nil if the pod has none.
func (k *kubelet) worker(pod *corev1.Pod) *worker {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.workers[podKey(pod)]
}

// isFinished reports whether a pod holds no resources on this node.
func (k *kubelet) isFinished(pod *corev1.Pod) bool {
	w := k.worker(pod)
	return w == nil || w.activity.Load() == nil
}

// node returns the Node as the API last showed it, or the initial Node if the API has none.
func (k *kubelet) node() *corev1.Node {
	if node, err := k.fleet.nodes.Get(k.name); err == nil {
		return node
	}
	return k.initialNode
}

// ref returns the reference for the Node's events. Its UID is the node's name, as NewMainKubelet has it in
// k8s.io/kubernetes/pkg/kubelet/kubelet.go.
func (k *kubelet) ref() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: k.name, UID: types.UID(k.name)}
}
