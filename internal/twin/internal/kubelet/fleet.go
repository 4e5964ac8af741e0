// Package kubelet simulates kubelets. Each shows through the API what a v1.37
// kubelet on Linux with containerd would: the same statuses, events and timings.
// No program runs: a container has its script simulated, or package behaviour says what it would have done.
//
// Upstream's kubelet packages are used where they touch nothing on the host.
// No lock here is held across a sleep or an API call, so the clock stays free.
package kubelet

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/record"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
	"github.com/kubedry/kubedry/internal/twin/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// Options is what a fleet needs.
type Options struct {
	// Client returns the client of a node's kubelet.
	Client func(node string) kubernetes.Interface
	// Informers must be started by the caller after NewFleet returns.
	Informers informers.SharedInformerFactory
	Behaviour *behaviour.Model
	Assumed   *assumed.Log
	// Version is the kubelets' release, such as v1.37.2.
	Version string
	Fabric  *network.Fabric
	// ClusterDNS is the address that pods resolve names at, if the cluster has one.
	ClusterDNS string
	// Certificate is what kubelets serve the API server with.
	Certificate tls.Certificate
	// Copied is set if Secrets hold placeholders, and Lab if people will use the containers.
	Copied, Lab bool
	// SkipLeaseWrite is offered each renewal of a lease, and reports whether that is as good as written.
	SkipLeaseWrite func(context.Context, *coordinationv1.Lease) bool
	// RunComponent, if set, keeps a part of the control plane, such as kube-scheduler, running until ctx ends. It does not wait.
	RunComponent func(ctx context.Context, component string)
}

// NodeConfig is a node before its kubelet has registered it.
type NodeConfig struct {
	Node       *corev1.Node
	StaticPods []*corev1.Pod
	// CNIDaemonSet names the DaemonSet that has set up its network, if that is known.
	CNIDaemonSet string
	// NetworkDelay is how long it takes to get its network.
	NetworkDelay time.Duration
}

// Fleet is all of a twin's kubelets. They share one set of watches.
type Fleet struct {
	Options
	events     record.EventBroadcaster
	rejections atomic.Int64
	// shells is what the scripts of all containers and nodes share.
	shells *shell.Pool

	nodes      corelisters.NodeLister
	services   corelisters.ServiceLister
	pods       corelisters.PodLister
	configMaps corelisters.ConfigMapLister
	secrets    corelisters.SecretLister
	claims     corelisters.PersistentVolumeClaimLister
	volumes    corelisters.PersistentVolumeLister
	drivers    storagelisters.CSIDriverLister
	jobs       kube.Jobs

	mu             sync.Mutex
	kubelets       map[string]*kubelet
	slowRejections map[types.UID]bool
	// disks has what each claim holds.
	claimFiles map[types.UID]*vfs.Node
	// outgrown has the workloads whose scripts have passed a limit on memory, since TakeOverMemoryBudget was last called.
	overMemoryBudget map[kube.Ref]*corev1.Pod
}

// NewFleet returns a fleet with no nodes. It works until ctx ends.
func NewFleet(ctx context.Context, o Options) (*Fleet, error) {
	core := o.Informers.Core().V1()
	f := &Fleet{
		Options:          o,
		shells:           shell.NewPool(),
		overMemoryBudget: map[kube.Ref]*corev1.Pod{},
		events:           record.NewBroadcaster(record.WithContext(ctx)),
		nodes:            core.Nodes().Lister(),
		pods:             core.Pods().Lister(),
		services:         core.Services().Lister(),
		configMaps:       core.ConfigMaps().Lister(),
		secrets:          core.Secrets().Lister(),
		claims:           core.PersistentVolumeClaims().Lister(),
		volumes:          core.PersistentVolumes().Lister(),
		drivers:          o.Informers.Storage().V1().CSIDrivers().Lister(),
		jobs:             kube.JobsIn(o.Informers.Batch().V1().Jobs().Lister()),
		kubelets:         map[string]*kubelet{},
		slowRejections:   map[types.UID]bool{},
		claimFiles:       map[types.UID]*vfs.Node{},
	}
	f.events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: o.Client("events").CoreV1().Events("")})
	if o.Lab {
		f.events.StartEventWatcher(f.logWarning)
	}
	_, err := core.Pods().Informer().AddEventHandler(kube.EventHandler(f.dispatchPod))
	_, claimsErr := core.PersistentVolumeClaims().Informer().AddEventHandler(kube.EventHandler(f.dropClaimFiles))
	return f, errors.Join(err, claimsErr)
}

func (f *Fleet) dispatchPod(pod *corev1.Pod, how watch.EventType) {
	switch k := f.kubelet(pod.Spec.NodeName); {
	case k == nil:
	case how == watch.Deleted:
		k.podRemoved(pod)
	default:
		k.podChanged(pod)
	}
}

// kubelet returns nil for a node that has none.
func (f *Fleet) kubelet(node string) *kubelet {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.kubelets[node]
}

func (f *Fleet) allKubelets() []*kubelet {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.kubelets))
}

// journal copies a kubelet's warning into its node's journal.
func (f *Fleet) logWarning(e *corev1.Event) {
	if k := f.kubelet(e.Source.Host); k != nil && e.Type == corev1.EventTypeWarning {
		about := e.InvolvedObject
		k.logf("%q %s=%q err=%q", e.Reason, strings.ToLower(about.Kind), path.Join(about.Namespace, about.Name), e.Message)
	}
}

// Register starts a kubelet on a new machine, which has the name, labels, taints, addresses and resources of its Node.
func (f *Fleet) Register(ctx context.Context, m NodeConfig) error {
	node := m.Node.DeepCopy()
	SetNodeDefaults(node)
	k := f.newKubelet(ctx, node, m.CNIDaemonSet)
	if k.networkReadyAt = time.Now().Add(m.NetworkDelay); m.NetworkDelay > 0 {
		time.AfterFunc(m.NetworkDelay, k.statusStale.raise)
	}
	for _, pod := range m.StaticPods {
		k.writeManifest(pod)
	}
	f.addKubelet(k)
	return k.boot(ctx)
}

func (f *Fleet) addKubelet(k *kubelet) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kubelets[k.name] = k
}

// SlowRejections makes kubelets slow to reject the pods of owner. A storm that has been
// seen for what it is would otherwise cost most of a rehearsal's real time.
func (f *Fleet) SlowRejections(owner types.UID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.slowRejections[owner] = true
}

// ResetRejections takes back every SlowRejections.
func (f *Fleet) ResetRejections() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.slowRejections)
}

func (f *Fleet) rejectsSlowly(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	f.mu.Lock()
	defer f.mu.Unlock()
	return owner != nil && f.slowRejections[owner.UID]
}
