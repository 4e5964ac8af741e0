// Package standin stands in for what a cluster runs besides its control plane
// and kubelets: webhooks, aggregated APIs such as metrics, storage drivers, a
// load balancer, node autoscalers, and the parts of operators that unblock others. Each notes in
// the assumed.Log what it took upon itself.
package standin

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/controller-manager/pkg/informerfactory"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/assumed"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
	"github.com/kubedry/kubedry/internal/wake"
)

// Cluster is the twin as its add-ons see it.
type Cluster struct {
	Config *rest.Config
	Client kubernetes.Interface
	// Informers must be started by the caller after Start returns.
	Informers informers.SharedInformerFactory
	// AllKinds is the controller manager's own, which watches every kind anyway.
	AllKinds informerfactory.InformerFactory
	// FollowKinds has a function called at first, and then whenever there may be other kinds.
	FollowKinds func(context.Context, func(context.Context))
	Authority   Authority
	Assumed     *assumed.Log
	Activity    func() []kubelet.PodActivity
	// DialNode returns a connection to the kubelet or the pod at an address, or nil.
	DialNode func(address string) net.Conn
	// AddNode starts a machine that is configured as the node called model is.
	AddNode func(ctx context.Context, node *corev1.Node, model string) error
	// Copy is what the twin started with at Since, less its pods, and Restored the newest resource version in that.
	Copy     []snapshot.Object
	Since    time.Time
	Restored int64
}

// Authority signs for servers inside the twin.
type Authority interface {
	CABundle() []byte
	ServingCertificate(host string) (*tls.Certificate, error)
}

// Start runs the add-ons that act on the cluster until ctx ends. It returns a
// function that says when pods that wait for one of them will have it.
func Start(ctx context.Context, c Cluster) (foreseen func() map[types.UID]time.Time, err error) {
	for _, start := range []func(context.Context, Cluster) error{
		startStorage, startLoadBalancer, startFinalizers, startReadinessGates, startIssuers,
	} {
		if err := start(ctx, c); err != nil {
			return nil, err
		}
	}
	autoscaler, err := startNodeAutoscaler(ctx, c)
	return autoscaler.foreseen, err
}

// untouched reports whether o is as it was copied.
func (c Cluster) untouched(o metav1.Object) bool {
	revision, err := strconv.ParseInt(o.GetResourceVersion(), 10, 64)
	return err == nil && revision <= c.Restored
}

// neglected reports whether o was waiting in the source, for so long that whatever
// should have served it there is broken or absent. A stand-in must not mend that.
func (c Cluster) neglected(o metav1.Object) bool {
	return c.untouched(o) && c.Since.Sub(o.GetCreationTimestamp().Time) > patience
}

// patience is how long any of the real things takes to do its work.
const patience = 30 * time.Second

// errPending asks react to call again, though nothing is wrong.
var errPending = errors.New("work is pending")

const retryPeriod = 10 * time.Second

// react calls reconcile a while after any of the informers saw a change, and
// again if it fails. The delay is the time that the real thing would take.
func react(ctx context.Context, delay time.Duration, reconcile func(context.Context) error, sources ...cache.SharedIndexInformer) error {
	stale := make(chan struct{}, 1)
	raise := func() { wake.Up(stale) }
	for _, source := range sources {
		if _, err := source.AddEventHandler(kube.EventHandler(func(metav1.Object, watch.EventType) { raise() })); err != nil {
			return err
		}
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-stale:
			}
			time.Sleep(delay)
			if err := reconcile(ctx); err != nil {
				utilruntime.HandleErrorWithContext(ctx, err, "Add-on will retry")
				time.AfterFunc(retryPeriod, raise)
			}
		}
	}()
	return nil
}
