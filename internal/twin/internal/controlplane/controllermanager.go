package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	componentbaseconfig "k8s.io/component-base/config"
	"k8s.io/controller-manager/pkg/healthz"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/app/options"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"
	tokencontroller "k8s.io/kubernetes/pkg/controller/serviceaccount"
	"k8s.io/kubernetes/pkg/controller/volume/persistentvolume"
	tokens "k8s.io/kubernetes/pkg/serviceaccount"

	"github.com/kubedry/kubedry/internal/twin/internal/memnet"
)

// startControllerManager takes the steps of app.Run, which offers no way to
// give each controller its own client. It runs until ctx ends.
func (c *ControlPlane) startControllerManager(ctx, outer context.Context) error {
	s, err := options.NewKubeControllerManagerOptions()
	if err != nil {
		return err
	}
	known, disabled, aliases := app.KnownControllers(), app.ControllersDisabledByDefault(), app.ControllerAliases()
	if err := parseFlags(s.Flags(known, disabled, aliases),
		"--master=https://twin.invalid",
		"--secure-port=0",
		"--leader-elect=false",
		"--root-ca-file="+c.pki.caFile,
		// Any directory here would get a file watcher.
		"--flex-volume-plugin-dir=",
		"--cert-dir="+filepath.Join(c.dir, "unused"),
	); err != nil {
		return err
	}
	config, err := s.Config(ctx, known, disabled, aliases)
	if err != nil {
		return err
	}
	clients := controllerClients{plane: c, limits: config.ComponentConfig.Generic.ClientConnection}
	shared, err := app.CreateControllerContext(ctx, config.Complete(), clients, clients)
	if err != nil {
		return err
	}

	shared.InformerFactory.InformerName().Release() // it is only for metrics, and the next start needs it
	if c.Informers == nil {                         // others use the first one's, for as long as the twin lasts
		shared.ObjectOrMetadataInformerFactory = outlasting{shared.ObjectOrMetadataInformerFactory, outer.Done()}
		c.Informers = shared.ObjectOrMetadataInformerFactory
	}

	if err := c.SharePods(shared.InformerFactory); err != nil {
		return err
	}
	shared.InformerFactory = withHeartbeats{shared.InformerFactory, c.heartbeats}
	descriptors := app.NewControllerDescriptors()
	for name, start := range map[string]func(context.Context, app.ControllerContext) error{
		names.ServiceAccountTokenController:    c.startTokenController,
		names.ResourceQuotaController:          c.startQuotaController,
		names.PersistentVolumeBinderController: startVolumeBinder,
		names.StorageVersionMigratorController: startMigrator,
	} {
		delete(descriptors, name)
		if err := start(ctx, shared); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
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
	return nil
}

// startTokenController fills in ServiceAccount token Secrets. Its descriptor
// works only from inside app.Run.
func (c *ControlPlane) startTokenController(ctx context.Context, shared app.ControllerContext) error {
	generator, err := tokens.JWTTokenGenerator(tokens.LegacyIssuer, c.pki.key)
	if err != nil {
		return err
	}
	core := shared.InformerFactory.Core().V1()
	controller, err := tokencontroller.NewTokensController(klog.FromContext(ctx), core.ServiceAccounts(), core.Secrets(),
		shared.ClientBuilder.ClientOrDie("tokens-controller"),
		tokencontroller.TokensControllerOptions{TokenGenerator: generator, RootCA: c.pki.caPEM})
	if err != nil {
		return err
	}
	go controller.Run(ctx, int(shared.ComponentConfig.SAController.ConcurrentSATokenSyncs))
	return nil
}

// startVolumeBinder runs the binder without its in-tree plugins. The hostPath
// one reclaims a volume by deleting its directory on the controller manager's
// own machine, which here is the user's.
func startVolumeBinder(ctx context.Context, shared app.ControllerContext) error {
	core := shared.InformerFactory.Core().V1()
	binder, err := persistentvolume.NewController(ctx, persistentvolume.ControllerParameters{
		KubeClient:     shared.ClientBuilder.ClientOrDie("persistent-volume-binder"),
		SyncPeriod:     shared.ComponentConfig.PersistentVolumeBinderController.PVClaimBinderSyncPeriod.Duration,
		VolumeInformer: core.PersistentVolumes(), ClaimInformer: core.PersistentVolumeClaims(),
		PodInformer: core.Pods(), NodeInformer: core.Nodes(),
		ClassInformer:             shared.InformerFactory.Storage().V1().StorageClasses(),
		EnableDynamicProvisioning: true,
	})
	if err != nil {
		return err
	}
	go binder.Run(ctx)
	return nil
}

// controllerClients gives each controller upstream's rate limit, which is part
// of its behaviour: it sets the pace of a pod storm. The exceptions are calls
// that are made under a lock. A throttled call sleeps, a goroutine that waits
// for the lock is never idle, and so the sleep would never end.
type controllerClients struct {
	plane  *ControlPlane
	limits componentbaseconfig.ClientConnectionConfiguration
}

func (b controllerClients) ConfigOrDie(name string) *rest.Config {
	config := b.plane.Config(serviceaccount.MakeUsername(metav1.NamespaceSystem, name), "kube-controller-manager/"+b.plane.version+"/"+name)
	switch qps, burst := b.limits.QPS, int(b.limits.Burst); name {
	case "node-controller": // taints nodes under the lock of its eviction queue
	case "generic-garbage-collector": // reads objects under the lock of its monitors, and doubles its own rate
		config.Transport = memnet.Throttle(config.Transport, 2*qps, burst, func(r *http.Request) bool { return r.Method == http.MethodGet })
	case names.DeviceTaintEvictionController: // writes the status of rules under its one lock
		config.Transport = memnet.Throttle(config.Transport, qps, burst, func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/devicetaintrules/") })
	default:
		config.QPS, config.Burst = qps, burst
	}
	return config
}

func (b controllerClients) Config(name string) (*rest.Config, error) { return b.ConfigOrDie(name), nil }

func (b controllerClients) Client(name string) (kubernetes.Interface, error) {
	return kubernetes.NewForConfig(b.ConfigOrDie(name))
}

func (b controllerClients) ClientOrDie(name string) kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(b.ConfigOrDie(name))
}

// DiscoveryClient is never throttled: REST mappers call it under their lock.
func (b controllerClients) DiscoveryClient(name string) (discovery.DiscoveryInterface, error) {
	return b.DiscoveryClientOrDie(name), nil
}

func (b controllerClients) DiscoveryClientOrDie(name string) discovery.DiscoveryInterface {
	config := b.ConfigOrDie(name)
	config.QPS = -1
	return discovery.NewDiscoveryClientForConfigOrDie(config)
}
