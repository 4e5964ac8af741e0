package controlplane

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/controller-manager/pkg/informerfactory"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/pkg/controller"
	"k8s.io/kubernetes/pkg/controller/resourcequota"
	quotainstall "k8s.io/kubernetes/pkg/quota/v1/install"
)

// startQuotaController runs upstream's quota controller without its Sync loop,
// and starts a new one whenever the countable kinds change. Sync polls for
// caches while it holds the workers' lock, which freezes the clock when a CRD
// appears while a quota is busy.
func (c *ControlPlane) startQuotaController(ctx context.Context, shared app.ControllerContext) error {
	const name = "resourcequota-controller"
	discover := shared.ClientBuilder.DiscoveryClientOrDie(name).ServerPreferredNamespacedResources
	quotas, err := quotainstall.NewQuotaConfigurationForControllers(
		generic.ListerFuncForResourceFunc(shared.InformerFactory.ForResource), shared.InformerFactory)
	if err != nil {
		return err
	}
	settings := shared.ComponentConfig.ResourceQuotaController
	start := func() (context.CancelFunc, error) {
		rq, err := resourcequota.NewController(ctx, &resourcequota.ControllerOptions{
			QuotaClient:               shared.ClientBuilder.ClientOrDie(name).CoreV1(),
			ResourceQuotaInformer:     shared.InformerFactory.Core().V1().ResourceQuotas(),
			ResyncPeriod:              controller.StaticResyncPeriodFunc(settings.ResourceQuotaSyncPeriod.Duration),
			InformerFactory:           outlasting{shared.ObjectOrMetadataInformerFactory, ctx.Done()},
			ReplenishmentResyncPeriod: shared.ResyncPeriod,
			DiscoveryFunc:             discover,
			IgnoredResourcesFunc:      quotas.IgnoredResources,
			InformersStarted:          shared.InformersStarted,
			Registry:                  generic.NewRegistry(quotas.Evaluators()),
			UpdateFilter:              quotainstall.DefaultUpdateFilter(),
		})
		if err != nil {
			return nil, err
		}
		run, stop := context.WithCancel(ctx)
		go rq.Run(run, int(settings.ConcurrentResourceQuotaSyncs))
		return stop, nil
	}

	// A dead aggregated API makes discovery partial, which is still worth using.
	counted, _ := resourcequota.GetQuotableResources(discover)
	stop, err := start()
	if err != nil {
		return err
	}
	go c.FollowKinds(ctx, func(ctx context.Context) {
		countable, _ := resourcequota.GetQuotableResources(discover)
		if len(countable) == 0 || maps.Equal(countable, counted) {
			return
		}
		stopNew, err := start()
		if err != nil {
			runtime.HandleErrorWithContext(ctx, err, "Restarting the quota controller")
			return
		}
		stop()
		counted, stop = countable, stopNew
	})
	return nil
}

// outlasting keeps shared informers running when the controller that started them stops.
type outlasting struct {
	informerfactory.InformerFactory
	stop <-chan struct{}
}

func (f outlasting) Start(<-chan struct{}) { f.InformerFactory.Start(f.stop) }
