// Package node simulates kubelets. Each shows through the API what a v1.37
// kubelet on Linux with containerd would: the same statuses, events and timings.
// No program runs; package assume says what each container would have done.
//
// Upstream's kubelet packages are used where they touch nothing on the host.
// No lock here is held across a sleep or an API call, so the clock stays free.
package node

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/kubedry/kubedry/internal/assume"
)

// Options is what a fleet needs.
type Options struct {
	// Client returns the client of a node's kubelet.
	Client func(node string) kubernetes.Interface
	// Informers must be started by the caller after NewFleet returns.
	Informers informers.SharedInformerFactory
	Oracle    *assume.Oracle
	Ledger    *assume.Ledger
	// Version is the kubelets' release, such as v1.37.2.
	Version string
}

// Fleet is all of a twin's kubelets. They share one set of watches.
type Fleet struct {
	Options
	events record.EventBroadcaster

	nodes      corelisters.NodeLister
	pods       corelisters.PodLister
	configMaps corelisters.ConfigMapLister
	secrets    corelisters.SecretLister
	claims     corelisters.PersistentVolumeClaimLister
	volumes    corelisters.PersistentVolumeLister
	drivers    storagelisters.CSIDriverLister

	mu       sync.Mutex
	kubelets map[string]*kubelet
	calmed   map[types.UID]bool
}

// NewFleet returns a fleet with no nodes. It works until ctx ends.
func NewFleet(ctx context.Context, o Options) (*Fleet, error) {
	core := o.Informers.Core().V1()
	f := &Fleet{
		Options:    o,
		events:     record.NewBroadcaster(record.WithContext(ctx)),
		nodes:      core.Nodes().Lister(),
		pods:       core.Pods().Lister(),
		configMaps: core.ConfigMaps().Lister(),
		secrets:    core.Secrets().Lister(),
		claims:     core.PersistentVolumeClaims().Lister(),
		volumes:    core.PersistentVolumes().Lister(),
		drivers:    o.Informers.Storage().V1().CSIDrivers().Lister(),
		kubelets:   map[string]*kubelet{},
		calmed:     map[types.UID]bool{},
	}
	f.events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: o.Client("events").CoreV1().Events("")})
	_, err := core.Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { f.route(obj, (*kubelet).podChanged) },
		UpdateFunc: func(_, obj any) { f.route(obj, (*kubelet).podChanged) },
		DeleteFunc: func(obj any) { f.route(obj, (*kubelet).podRemoved) },
	})
	return f, err
}

func (f *Fleet) route(obj any, deliver func(*kubelet, *corev1.Pod)) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return
	}
	f.mu.Lock()
	k := f.kubelets[pod.Spec.NodeName]
	f.mu.Unlock()
	if k != nil {
		deliver(k, pod)
	}
}

// Register starts a kubelet on a new machine, which has the name, labels,
// taints, addresses and resources of node, and the given static pods.
func (f *Fleet) Register(ctx context.Context, node *corev1.Node, static ...*corev1.Pod) error {
	k, err := f.newKubelet(node)
	if err != nil {
		return err
	}
	f.enlist(k)
	if err := k.register(ctx, node, static); err != nil {
		return fmt.Errorf("registering node %s: %w", node.Name, err)
	}
	k.start(ctx)
	return nil
}

func (f *Fleet) enlist(k *kubelet) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kubelets[k.name] = k
}

// Calm makes kubelets slow to reject the pods of owner. A storm that has been
// seen for what it is would otherwise cost most of a rehearsal's real time.
func (f *Fleet) Calm(owner types.UID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calmed[owner] = true
}

func (f *Fleet) isCalmed(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	f.mu.Lock()
	defer f.mu.Unlock()
	return owner != nil && f.calmed[owner.UID]
}
