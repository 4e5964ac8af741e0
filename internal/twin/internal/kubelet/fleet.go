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
	nodelisters "k8s.io/client-go/listers/node/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/record"

	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/network"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
	"github.com/kubedry/kubedry/internal/twin/internal/operatorhost"
	"github.com/kubedry/kubedry/internal/twin/internal/podkubectl"
	"github.com/kubedry/kubedry/internal/twin/internal/routing"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
	"github.com/kubedry/kubedry/internal/twin/internal/runtime/vfs"
)

// Options configures a Fleet.
type Options struct {
	// Client returns the client of a node's kubelet.
	Client func(node string) kubernetes.Interface
	// Informers must be started by the caller after NewFleet returns.
	Informers informers.SharedInformerFactory
	// Behaviour predicts what containers do.
	Behaviour *behaviour.Model
	// Assumed collects the assumptions that the kubelets make.
	Assumed *assumed.Log
	// Version is the release of the kubelets whose Node states none, such as v1.37.2.
	Version string
	// ServerVersion is the release of the API server that the twin stands for, if that is not Version.
	ServerVersion string
	// Gaps has the kinds that could not be read from the cluster that was copied.
	Gaps snapshot.Gaps
	// LeftOut has the pods that take room on the nodes, and are not played. It may be nil.
	LeftOut *leftout.Expanded
	// Fabric is the network that joins the nodes and their pods.
	Fabric *network.Fabric
	// Router, if set, has the pods of ingress controllers and Gateways carry requests to their backends.
	Router *routing.Router
	// ClusterDNS is the address of the cluster's name server. It is empty if there is none.
	ClusterDNS string
	// ClusterDomain is the domain of the cluster's Services. It is empty for the usual one.
	ClusterDomain string
	// Certificate is the kubelets' serving certificate.
	Certificate tls.Certificate
	// Copied is set if the twin is a copy of a real cluster, so that its Secrets hold placeholders.
	Copied bool
	// Kubectl is the kubectl of containers. If it is nil they have none.
	Kubectl *podkubectl.Cluster
	// Operators runs the real programs of some containers. If it is nil, none does.
	Operators *operatorhost.Host
	// ShowsCSIDrivers is set if the CSINodes list all the drivers that their nodes have.
	ShowsCSIDrivers bool
	// Lab is set if people will log in to the containers and the nodes.
	Lab bool
	// SkipLeaseWrite is called with each renewal of a Lease. If it returns true, the renewal is not written to the API.
	SkipLeaseWrite func(context.Context, *coordinationv1.Lease) bool
	// ControlPlane is nil if the control plane runs whatever its static pods do.
	ControlPlane ControlPlane
	// APIServerURL is where the kubeconfigs on the nodes lead. It is empty if that is not known.
	APIServerURL string
}

// NodeConfig describes a node before its kubelet has registered it.
type NodeConfig struct {
	// Node gives the name, labels, taints, addresses and resources.
	Node       *corev1.Node
	StaticPods []*corev1.Pod
	// CNIDaemonSet names the DaemonSet that has set up the node's network, if that is known.
	CNIDaemonSet string
	// NetworkDelay is how long the node takes to get its network.
	NetworkDelay time.Duration
}

// Fleet is all of a twin's kubelets. They share one set of informers.
type Fleet struct {
	Options
	events record.EventBroadcaster
	// rejections counts the pods that were rejected at the usual speed.
	rejections atomic.Int64
	// shells holds the limits that the scripts of all containers and nodes share.
	shells *shell.Pool
	// programStarted is what WatchPrograms was given.
	programStarted atomic.Pointer[func(*corev1.Pod, *corev1.Container)]

	nodes      corelisters.NodeLister
	services   corelisters.ServiceLister
	pods       corelisters.PodLister
	configMaps corelisters.ConfigMapLister
	secrets    corelisters.SecretLister
	claims     corelisters.PersistentVolumeClaimLister
	volumes    corelisters.PersistentVolumeLister
	drivers    storagelisters.CSIDriverLister
	csiNodes   storagelisters.CSINodeLister
	jobs       kube.Jobs

	runtimeClasses nodelisters.RuntimeClassLister
	certificates   *certificates

	// csiDriversWithPods has, as keys, the drivers whose node plugin has had a pod on some node.
	csiDriversWithPods sync.Map

	mu       sync.Mutex
	kubelets map[string]*kubelet
	// slowRejections has the owners that were passed to SlowRejections.
	slowRejections map[types.UID]bool
	// claimFiles has the files of each PersistentVolumeClaim, by its UID.
	claimFiles map[types.UID]*vfs.Node
	// overMemoryBudget has, by workload, the pods that TakeOverMemoryBudget will return.
	overMemoryBudget map[kube.Ref]*corev1.Pod
}

// NewFleet returns a fleet with no nodes. It works until ctx ends.
func NewFleet(ctx context.Context, o Options) (*Fleet, error) {
	certificates, err := newCertificates(ctx, o.Informers)
	if err != nil {
		return nil, err
	}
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
		csiNodes:         o.Informers.Storage().V1().CSINodes().Lister(),
		jobs:             kube.JobsIn(o.Informers.Batch().V1().Jobs().Lister()),
		runtimeClasses:   o.Informers.Node().V1().RuntimeClasses().Lister(),
		certificates:     certificates,
		kubelets:         map[string]*kubelet{},
		slowRejections:   map[types.UID]bool{},
		claimFiles:       map[types.UID]*vfs.Node{},
	}
	f.events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: o.Client("events").CoreV1().Events("")})
	if o.Lab {
		o.Behaviour.UseImageProfiles()
		f.events.StartEventWatcher(f.logWarning)
	}
	_, err = core.Pods().Informer().AddEventHandler(kube.EventHandler(f.dispatchPod))
	_, claimsErr := core.PersistentVolumeClaims().Informer().AddEventHandler(kube.EventHandler(f.dropClaimFiles))
	return f, errors.Join(err, claimsErr)
}

// dispatchPod passes an event of the pod informer to the kubelet of the pod's node, if there is one.
func (f *Fleet) dispatchPod(pod *corev1.Pod, event watch.EventType) {
	k := f.kubelet(pod.Spec.NodeName)
	if k == nil {
		return
	}
	if event == watch.Deleted {
		k.podRemoved(pod)
	} else {
		k.podChanged(pod)
	}
}

// kubelet returns the kubelet of a node, or nil if the node has none.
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

// logWarning copies a kubelet's warning event into its node's journal.
func (f *Fleet) logWarning(event *corev1.Event) {
	k := f.kubelet(event.Source.Host)
	if k == nil || event.Type != corev1.EventTypeWarning {
		return
	}
	object := event.InvolvedObject
	name := path.Join(object.Namespace, object.Name)
	k.logf("%q %s=%q err=%q", event.Reason, strings.ToLower(object.Kind), name, event.Message)
}

// Register boots a new node. Its kubelet creates the Node in the API.
func (f *Fleet) Register(ctx context.Context, config NodeConfig) error {
	node := config.Node.DeepCopy()
	SetNodeDefaults(node)
	k := f.newKubelet(ctx, node, config.CNIDaemonSet)
	k.networkReadyAt = time.Now().Add(config.NetworkDelay)
	if config.NetworkDelay > 0 {
		time.AfterFunc(config.NetworkDelay, k.statusStale.raise)
	}
	for _, pod := range config.StaticPods {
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

// SlowRejections makes kubelets slow to reject the pods of owner. It is for a controller that is already known to
// replace rejected pods without end, which would otherwise cost most of a rehearsal's real time.
func (f *Fleet) SlowRejections(owner types.UID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.slowRejections[owner] = true
}

// ResetRejections undoes every call of SlowRejections.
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
