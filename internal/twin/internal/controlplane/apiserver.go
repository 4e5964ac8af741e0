package controlplane

import (
	"context"
	"fmt"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/request/union"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/egressselector"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
	controlplaneapiserver "k8s.io/kubernetes/pkg/controlplane/apiserver"
	rbacrest "k8s.io/kubernetes/pkg/registry/rbac/rest"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/memnet"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/plugins"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/restore"
)

// startAPIServer takes the steps of Run in k8s.io/kubernetes/cmd/kube-apiserver/app/server.go,
// and returns when the server is ready.
func (c *ControlPlane) startAPIServer(ctx context.Context, o Options, store restore.Store) error {
	opts, err := c.apiServerOptions(ctx, o)
	if err != nil {
		return err
	}
	config, err := c.apiServerConfig(ctx, opts, o)
	if err != nil {
		return err
	}
	completed, err := config.Complete()
	if err != nil {
		return err
	}
	// The OpenAPI documents are built on demand: see openapi.go.
	kubeConfig := config.KubeAPIs.ControlPlane.Generic
	kubeConfig.SkipOpenAPIInstallation = true
	config.Aggregator.GenericConfig.DisabledPostStartHooks.Insert(openAPIV3Hook)

	// The hook would create the default roles one by one, with three hundred requests.
	if o.TrimManagedFields && !restore.HasRBAC(o.Copy) {
		kubeConfig.DisabledPostStartHooks.Insert(rbacrest.PostStartHookName)
		if _, err := restore.Write(ctx, store, restore.DefaultRBAC(), c.secretCipher); err != nil {
			return err
		}
	}

	aggregator, err := app.CreateServerChain(completed)
	if err != nil {
		return err
	}
	kubeServer := aggregator.GenericAPIServer.NextDelegate().(*genericapiserver.GenericAPIServer)
	if err := c.answerComponentStatuses(kubeServer); err != nil {
		return err
	}
	serveOpenAPIV2Lazily(kubeServer, kubeConfig.OpenAPIConfig)
	c.handler = restore.WithPlaceholders(aggregator.GenericAPIServer.Handler, o.Placeholders, isFromComponent)
	prepared, err := aggregator.PrepareRun()
	if err != nil {
		return err
	}
	serveOpenAPIV3Lazily(aggregator.GenericAPIServer, kubeConfig.OpenAPIV3Config)
	mustRun(ctx, "the API server", func() error { return prepared.Run(ctx) })
	return c.awaitReady(ctx)
}

// apiServerConfig takes the steps of NewConfig in k8s.io/kubernetes/cmd/kube-apiserver/app/config.go.
// Between the first step and the rest, it reroutes every way into and out of the server.
func (c *ControlPlane) apiServerConfig(
	ctx context.Context, opts options.CompletedOptions, o Options,
) (*app.Config, error) {
	generic, err := c.buildGenericConfig(ctx, opts)
	if err != nil {
		return nil, err
	}
	delayIPAddressRepairs(generic.informers)
	if err := c.SharePods(generic.informers); err != nil {
		return nil, err
	}
	generic.EffectiveVersion = emulatedVersion{generic.EffectiveVersion, o.Version}
	generic.RESTOptionsGetter = slowBookmarkCaches{encryptedSecrets{generic.RESTOptionsGetter, c.secretCipher}}
	generic.Authentication.Authenticator = union.New(
		inProcessAuthenticator, generic.Authentication.Authenticator, c.pki.authority().Authenticator(),
		tokenAuthenticator(o.AdminToken, adminName), tokenAuthenticator(o.DrillToken, kube.DrillUser))
	shortenFilters(generic.Config)
	hideTwinGroup(generic.Config)
	if o.SkipRoutineEvents {
		c.skipRoutineEvents(generic.Config)
	}
	// Upstream's only decorator is for metrics. It times each plugin, which takes longer than most plugins do.
	opts.Admission.GenericAdmission.Decorators = nil
	c.followRights(generic, opts.Admission.GenericAdmission, o)
	letKubeletsRegister(opts.Admission.GenericAdmission)
	generic.EgressSelector = egressselector.NewEgressSelectorWithMap(map[egressselector.EgressType]utilnet.DialFunc{
		egressselector.Cluster:      o.Egress.Dial,
		egressselector.ControlPlane: memnet.Refuse,
	})
	webhooks := webhookResolver(o.Egress)
	answerAdmissionWebhooks(opts.Admission.GenericAdmission, webhooks)

	kubeAPIs, services, initializers, err := app.CreateKubeAPIServerConfig(
		opts, generic.Config, generic.informers, generic.storage)
	if err != nil {
		return nil, err
	}
	plane := &kubeAPIs.ControlPlane
	plane.PeerEndpointReconcileInterval = time.Hour // the server has no peer
	plane.Generic.AdmissionControl, err = c.admissionChain(plane.Generic.AdmissionControl, generic.informers, o)
	if err != nil {
		return nil, err
	}

	config := &app.Config{Options: opts, KubeAPIs: kubeAPIs}
	config.ApiExtensions, err = controlplaneapiserver.CreateAPIExtensionsConfig(
		*plane.Generic, generic.informers, initializers, opts.CompletedOptions, opts.MasterCount, services, webhooks)
	if err != nil {
		return nil, err
	}
	config.Aggregator, err = controlplaneapiserver.CreateAggregatorConfig(
		*plane.Generic, opts.CompletedOptions, generic.informers, services, plane.ProxyTransport, plane.PeerProxy,
		initializers)
	return config, err
}

// admissionChain puts the twin's own admission plugins around upstream's.
func (c *ControlPlane) admissionChain(
	upstream admission.Interface, factory informers.SharedInformerFactory, o Options,
) (admission.Interface, error) {
	var err error
	c.limiter, err = plugins.NewLimiter(o.Limits, factory)
	if err != nil {
		return nil, err
	}
	c.Waiver.Next = upstream
	upstreamWhenReady := plugins.WhenReady{Next: &c.Waiver, Ready: &c.ready}
	c.nodeLeases = newNodeLeases(upstreamWhenReady, factory.Coordination().V1().Leases().Lister())
	c.routineEvents.Admission = upstreamWhenReady
	seriesCheck := plugins.EventSeriesCheck{Namespaces: factory.Core().V1().Namespaces().Lister()}
	return admission.NewChainHandler(
		plugins.WhenReady{Next: seriesCheck, Ready: &c.ready},
		plugins.NewEventNamer(),
		plugins.FlowControlDelay{},
		plugins.OrphanGuard{Orphans: o.Orphans},
		plugins.UnseenAdmission{Admitter: o.Unseen},
		upstreamWhenReady,
		c.limiter,
		plugins.ManagedFieldsTrimmer{Enabled: o.TrimManagedFields},
		&c.kindChanges,
	), nil
}

func (c *ControlPlane) awaitReady(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(c.Admin())
	if err != nil {
		return err
	}
	var notReady error
	isReady := func(ctx context.Context) (bool, error) {
		notReady = client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
		return notReady == nil, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 2*time.Minute, false, isReady); err != nil {
		return fmt.Errorf("not ready: %w", notReady)
	}
	return nil
}
