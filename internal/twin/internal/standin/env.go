package standin

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	aggregatorclient "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/cluster/dryrun"
	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
	"github.com/kubedry/kubedry/internal/twin/internal/injection"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
	"github.com/kubedry/kubedry/internal/twin/internal/routing"
)

// Env is all that the stand-ins use of a twin. Every field but Router must be set.
type Env struct {
	Clients      Clients
	Informers    informers.SharedInformerFactory
	ControlPlane ControlPlane
	Nodes        Nodes
	Source       Source
	Real         RealOperators
	Assumed      *assumed.Log
	// Router carries requests through Ingresses and Gateways. Only a lab has one.
	Router *routing.Router
	// CreatedBy returns the objects that the assumptions file says an image creates.
	CreatedBy func(image string) []assumptions.CreatedObject
}

// Clients has the API clients of the stand-ins.
type Clients struct {
	Kube        kubernetes.Interface
	CRDs        apiextensionsclient.Interface
	APIServices aggregatorclient.Interface
	Dynamic     dynamic.Interface
	Metadata    metadata.Interface
}

// NewClientsOrDie returns the clients for config. It panics if config is not valid.
func NewClientsOrDie(config *rest.Config) Clients {
	return Clients{
		Kube:        kubernetes.NewForConfigOrDie(config),
		CRDs:        apiextensionsclient.NewForConfigOrDie(config),
		APIServices: aggregatorclient.NewForConfigOrDie(config),
		Dynamic:     dynamic.NewForConfigOrDie(config),
		Metadata:    metadata.NewForConfigOrDie(config),
	}
}

// ControlPlane is what the stand-ins need of the control plane besides its API.
type ControlPlane interface {
	// CABundle returns the certificate of the twin's certificate authority, in PEM.
	CABundle() []byte
	// ServingCertificate returns a certificate for host that is signed by that authority.
	ServingCertificate(host string) (*tls.Certificate, error)
	// WatchAllKinds calls watch once for each kind of object that can be deleted, also for those
	// that are defined later. It blocks until ctx ends.
	WatchAllKinds(ctx context.Context, watch func(meta.RESTMapping, cache.SharedIndexInformer))
}

// RealOperators is the operators whose own programs run in the twin. No stand-in does their work.
type RealOperators interface {
	// Runs reports whether a pod is one of theirs.
	Runs(pod *corev1.Pod) bool
	// CallWebhook passes a call to one of the backends. The error is operatorhost.ErrNotAnswered if none takes it.
	CallWebhook(backends []kube.Backend, request *http.Request, body []byte) (*http.Response, error)
}

// Nodes is what the stand-ins need of the simulated nodes.
type Nodes struct {
	// Usage returns the running pods with the CPU and memory that they use.
	Usage func() []kubelet.PodActivity
	// WatchPrograms has a function called for each container that starts a program which is not simulated.
	WatchPrograms func(started func(*corev1.Pod, *corev1.Container))
	// Dial returns a connection to the kubelet or the pod at an address, or nil if there is none.
	Dial func(address string) net.Conn
	// Add starts a machine for node, with the settings of the node named template.
	Add func(ctx context.Context, node *corev1.Node, template string) error
}

// Source is the copy of a cluster that a twin started with.
type Source struct {
	// Needs is set if the copy is only a slice of its cluster.
	Needs *leftout.NeedsLog
	// Objects has the copied objects other than pods. It is empty if the twin is not a copy.
	Objects []snapshot.Object
	// Gaps has the kinds that could not be copied.
	Gaps snapshot.Gaps
	// Loaded is the time at which the twin started.
	Loaded time.Time
	// Revision is the newest resource version in the copy.
	Revision int64
	// Injections has what admission was seen to add to the copied pods.
	Injections injection.Model
	// Answers has what the source's own webhooks have answered about the change. It is nil if they were not asked.
	Answers *dryrun.Answers
}

// longestRealDelay is how long the software that has a stand-in takes at most to do its work.
const longestRealDelay = 30 * time.Second

// isUnchanged reports whether object is still as it was copied.
func (s Source) isUnchanged(object metav1.Object) bool {
	revision, err := strconv.ParseInt(object.GetResourceVersion(), 10, 64)
	return err == nil && revision <= s.Revision
}

// wasNeglected reports whether object had waited in the source for so long that whatever should have
// served it there is broken or absent. A stand-in must leave such an object alone, or it would hide that.
func (s Source) wasNeglected(object metav1.Object) bool {
	return s.isUnchanged(object) && s.Loaded.Sub(object.GetCreationTimestamp().Time) > longestRealDelay
}

// wasStuckInDeletion reports whether object had been Terminating in the source for so long
// that the controllers of its finalizers have had their chance.
func (s Source) wasStuckInDeletion(object metav1.Object) bool {
	deleted := object.GetDeletionTimestamp()
	return deleted != nil && s.Loaded.Sub(deleted.Time) >= longestRealDelay
}
