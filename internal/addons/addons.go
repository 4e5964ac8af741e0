// Package addons stands in for what a cluster runs besides its control plane
// and kubelets: webhooks, aggregated APIs such as metrics, storage drivers, a
// load balancer, and the parts of operators that unblock others. Each notes in
// the ledger what it took upon itself.
package addons

import (
	"context"
	"crypto/tls"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/controller-manager/pkg/informerfactory"

	"github.com/kubedry/kubedry/internal/assume"
	"github.com/kubedry/kubedry/internal/node"
)

// Cluster is the twin as its add-ons see it.
type Cluster struct {
	Config *rest.Config
	Client kubernetes.Interface
	// Informers must be started by the caller after Start returns.
	Informers informers.SharedInformerFactory
	// AllKinds is the controller manager's own, which watches every kind anyway.
	AllKinds  informerfactory.InformerFactory
	Authority Authority
	Ledger    *assume.Ledger
	Activity  func() []node.Activity
}

// Authority signs for servers inside the twin.
type Authority interface {
	CABundle() []byte
	ServingCertificate(host string) (*tls.Certificate, error)
}

// Start runs every add-on until ctx ends, and opens gateway onto them.
func Start(ctx context.Context, c Cluster, gateway *Gateway) error {
	for _, start := range []func(context.Context, Cluster) error{
		gateway.open, startStorage, startLoadBalancer, startFinalizers, startReadinessGates,
	} {
		if err := start(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

const retryPeriod = 10 * time.Second

// react calls reconcile a while after any of the informers saw a change, and
// again if it fails. The delay is the time that the real thing would take.
func react(ctx context.Context, delay time.Duration, reconcile func(context.Context) error, sources ...cache.SharedIndexInformer) error {
	stale := make(chan struct{}, 1)
	raise := func() {
		select {
		case stale <- struct{}{}:
		default:
		}
	}
	for _, source := range sources {
		if _, err := source.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { raise() }, UpdateFunc: func(_, _ any) { raise() }, DeleteFunc: func(any) { raise() },
		}); err != nil {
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
