package controlplane

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/controller-manager/pkg/informerfactory"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app/options"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"
	tokencontroller "k8s.io/kubernetes/pkg/controller/serviceaccount"
	"k8s.io/kubernetes/pkg/controller/volume/persistentvolume"
	"k8s.io/kubernetes/pkg/serviceaccount"

	"github.com/kubedry/kubedry/internal/kube"
)

// startControllerManager takes the steps of Run in
// k8s.io/kubernetes/cmd/kube-controller-manager/app/controllermanager.go, which offers no way to give each
// controller its own client. The controllers run until ctx ends.
func (c *ControlPlane) startControllerManager(ctx context.Context, twinEnded <-chan struct{}) error {
	shared, err := c.controllerContext(ctx)
	if err != nil {
		return err
	}
	isFirst := c.allKinds == nil
	if isFirst {
		// WatchAllKinds uses these informers for as long as the twin lasts.
		shared.ObjectOrMetadataInformerFactory = longLivedFactory{shared.ObjectOrMetadataInformerFactory, twinEnded}
		c.allKinds = shared.ObjectOrMetadataInformerFactory
	}

	descriptors := app.NewControllerDescriptors()
	startedApart := map[string]func(context.Context, app.ControllerContext) error{
		names.ServiceAccountTokenController:    c.startTokenController,
		names.ResourceQuotaController:          c.startQuotaController,
		names.PersistentVolumeBinderController: startVolumeBinder,
		names.StorageVersionMigratorController: startMigrator,
	}
	for name, start := range startedApart {
		delete(descriptors, name)
		if err := start(ctx, shared); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if c.lab {
		c.pki.authority().Start(ctx, shared.ClientBuilder.ClientOrDie("certificate-controller"), shared.InformerFactory,
			shared.ComponentConfig.CSRSigningController.ClusterSigningDuration.Duration)
	}
	controllers, err := app.BuildControllers(ctx, shared, descriptors, nil, healthz.NewMutableHealthzHandler())
	if err != nil {
		return err
	}
	shared.ObjectOrMetadataInformerFactory.Start(ctx.Done())
	close(shared.InformersStarted)
	mustRun(ctx, "the controller manager", func() error {
		app.RunControllers(ctx, shared, controllers, app.ControllerStartJitter, 0)
		return errors.New("all controllers returned")
	})
	if isFirst {
		close(c.controllersStarted)
	}
	return nil
}

// controllerContext returns the settings, clients and informers that the controllers share.
func (c *ControlPlane) controllerContext(ctx context.Context) (app.ControllerContext, error) {
	opts, err := options.NewKubeControllerManagerOptions()
	if err != nil {
		return app.ControllerContext{}, err
	}
	known := app.KnownControllers()
	disabled := app.ControllersDisabledByDefault()
	aliases := app.ControllerAliases()
	err = parseFlags(opts.Flags(known, disabled, aliases),
		"--master="+inProcessHost,
		"--secure-port=0",
		"--leader-elect=false",
		"--root-ca-file="+c.pki.caFile,
		// k8s.io/kubernetes/pkg/volume/flexvolume/probe.go would put a file watcher on any directory here.
		"--flex-volume-plugin-dir=",
		"--cert-dir="+filepath.Join(c.dir, "unused"),
	)
	if err != nil {
		return app.ControllerContext{}, err
	}
	applyAutoscalerFlags(opts.HPAController, c.staticPods.leaderFlags(kube.ControllerManager))
	config, err := opts.Config(ctx, known, disabled, aliases)
	if err != nil {
		return app.ControllerContext{}, err
	}
	clients := controllerClients{plane: c, limits: config.ComponentConfig.Generic.ClientConnection}
	shared, err := app.CreateControllerContext(ctx, config.Complete(), clients.asRoot(), clients)
	if err != nil {
		return app.ControllerContext{}, err
	}
	// The factory's name is only for metrics, and a restarted controller manager will ask for the same name.
	shared.InformerFactory.InformerName().Release()
	if err := c.SharePods(shared.InformerFactory); err != nil {
		return app.ControllerContext{}, err
	}
	shared.InformerFactory = leaseFactory{shared.InformerFactory, c.nodeLeases}
	return shared, nil
}

// longLivedFactory keeps shared informers running until stop is closed, even if whoever started them stops earlier.
type longLivedFactory struct {
	informerfactory.InformerFactory
	stop <-chan struct{}
}

func (f longLivedFactory) Start(<-chan struct{}) { f.InformerFactory.Start(f.stop) }

// startTokenController runs the controller that fills in ServiceAccount token Secrets. Its descriptor in
// k8s.io/kubernetes/cmd/kube-controller-manager/app/service_accounts.go works only from inside upstream's Run.
func (c *ControlPlane) startTokenController(ctx context.Context, shared app.ControllerContext) error {
	generator, err := serviceaccount.JWTTokenGenerator(serviceaccount.LegacyIssuer, c.pki.key)
	if err != nil {
		return err
	}
	core := shared.InformerFactory.Core().V1()
	controller, err := tokencontroller.NewTokensController(
		klog.FromContext(ctx),
		core.ServiceAccounts(),
		core.Secrets(),
		shared.ClientBuilder.(controllerClients).asRoot().ClientOrDie("tokens-controller"),
		tokencontroller.TokensControllerOptions{TokenGenerator: generator, RootCA: c.pki.caPEM},
	)
	if err != nil {
		return err
	}
	go controller.Run(ctx, int(shared.ComponentConfig.SAController.ConcurrentSATokenSyncs))
	return nil
}

// startVolumeBinder runs the binder as k8s.io/kubernetes/cmd/kube-controller-manager/app/core.go does, but without
// the in-tree plugins. The one in k8s.io/kubernetes/pkg/volume/hostpath/host_path.go reclaims a volume
// by deleting its directory on the controller manager's own machine, which here is the user's.
func startVolumeBinder(ctx context.Context, shared app.ControllerContext) error {
	core := shared.InformerFactory.Core().V1()
	settings := shared.ComponentConfig.PersistentVolumeBinderController
	binder, err := persistentvolume.NewController(ctx, persistentvolume.ControllerParameters{
		KubeClient:                shared.ClientBuilder.ClientOrDie("persistent-volume-binder"),
		SyncPeriod:                settings.PVClaimBinderSyncPeriod.Duration,
		VolumeInformer:            core.PersistentVolumes(),
		ClaimInformer:             core.PersistentVolumeClaims(),
		PodInformer:               core.Pods(),
		NodeInformer:              core.Nodes(),
		ClassInformer:             shared.InformerFactory.Storage().V1().StorageClasses(),
		EnableDynamicProvisioning: true,
	})
	if err != nil {
		return err
	}
	go binder.Run(ctx)
	return nil
}
