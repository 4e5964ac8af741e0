package controlplane

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/pkg/controller"
	"k8s.io/kubernetes/pkg/controller/resourcequota"
	quotainstall "k8s.io/kubernetes/pkg/quota/v1/install"
)

// startQuotaController runs the quota controller as k8s.io/kubernetes/cmd/kube-controller-manager/app/core.go does,
// but without its Sync loop: it starts a new controller whenever the countable kinds change.
// Sync in k8s.io/kubernetes/pkg/controller/resourcequota/resource_quota_controller.go polls for caches while it
// holds the workers' lock, which freezes the clock if a CRD appears while a quota is busy.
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
		quotaController, err := resourcequota.NewController(ctx, &resourcequota.ControllerOptions{
			QuotaClient:               shared.ClientBuilder.ClientOrDie(name).CoreV1(),
			ResourceQuotaInformer:     shared.InformerFactory.Core().V1().ResourceQuotas(),
			ResyncPeriod:              controller.StaticResyncPeriodFunc(settings.ResourceQuotaSyncPeriod.Duration),
			InformerFactory:           longLivedFactory{shared.ObjectOrMetadataInformerFactory, ctx.Done()},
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
		go quotaController.Run(run, int(settings.ConcurrentResourceQuotaSyncs))
		return stop, nil
	}

	// A dead aggregated API makes discovery partial, which is still worth using.
	counted, _ := resourcequota.GetQuotableResources(discover)
	stop, err := start()
	if err != nil {
		return err
	}
	go c.pollDiscovery(ctx, func(ctx context.Context) {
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
		stop = stopNew
		counted = countable
	})
	return nil
}
