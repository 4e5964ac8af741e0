package controlplane

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	coordinationv1 "k8s.io/api/coordination/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/request/union"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/apiserver/pkg/server/egressselector"
	"k8s.io/client-go/kubernetes"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
	controlplaneapiserver "k8s.io/kubernetes/pkg/controlplane/apiserver"

	"github.com/kubedry/kubedry/internal/kube/release"
	"github.com/kubedry/kubedry/internal/twin/internal/memnet"
)

func (c *ControlPlane) startAPIServer(ctx context.Context, o Options) error {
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
	kube := config.KubeAPIs.ControlPlane.Generic
	kube.SkipOpenAPIInstallation = true
	config.Aggregator.GenericConfig.DisabledPostStartHooks.Insert("apiservice-openapiv3-controller")
	server, err := app.CreateServerChain(completed)
	if err != nil {
		return err
	}
	kubeServer := server.GenericAPIServer.NextDelegate().(*genericapiserver.GenericAPIServer)
	if err := c.answerComponentStatuses(kubeServer); err != nil {
		return err
	}
	serveOpenAPIV2Lazily(kubeServer, kube.OpenAPIConfig)
	c.handler = withPlaceholders(server.GenericAPIServer.Handler, o.Placeholders)
	prepared, err := server.PrepareRun()
	if err != nil {
		return err
	}
	serveOpenAPIV3Lazily(server.GenericAPIServer, kube.OpenAPIV3Config)
	mustRun(ctx, "the API server", func() error { return prepared.Run(ctx) })
	return c.awaitReady(ctx)
}

func (c *ControlPlane) apiServerOptions(ctx context.Context, o Options) (options.CompletedOptions, error) {
	s := options.NewServerRunOptions()
	reconciler := "lease"
	if len(o.Copy) > 0 {
		reconciler = "none" // the copy has the source's own endpoints
	}
	if err := parseFlags(s.Flags(),
		"--emulated-version="+release.Minor(o.Version),
		"--endpoint-reconciler-type="+reconciler,
		"--etcd-servers=http://127.0.0.1:2379",
		"--advertise-address=192.0.2.1",
		"--service-cluster-ip-range="+strings.Join(serviceRanges(o.Copy), ","),
		"--allow-privileged",
		"--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname",
		"--authorization-mode=RBAC",
		"--anonymous-auth=false",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file="+c.pki.keyFile,
		"--service-account-signing-key-file="+c.pki.keyFile,
		// Requests take no cluster time, so there is no overload to manage.
		"--enable-priority-and-fairness=false",
		"--max-requests-inflight=0",
		"--max-mutating-requests-inflight=0",
		"--profiling=false",
		// These serve metrics, fairness and machines with many cores.
		"--etcd-count-metric-poll-period=0",
		"--feature-gates=SizeBasedListCostEstimate=false,DetectCacheInconsistency=false,ConcurrentWatchObjectDecode=false",
	); err != nil {
		return options.CompletedOptions{}, err
	}
	if err := audit(s.Audit, o); err != nil {
		return options.CompletedOptions{}, err
	}
	if err := s.GenericServerRunOptions.ComponentGlobalsRegistry.Set(); err != nil {
		return options.CompletedOptions{}, err
	}
	// A certificate from a file would start a file watcher.
	cert, err := dynamiccertificates.NewStaticCertKeyContent("twin", c.pki.caPEM, c.pki.keyPEM)
	if err != nil {
		return options.CompletedOptions{}, err
	}
	s.SecureServing.Listener = memnet.Listen(6443) // which nothing dials
	s.SecureServing.ServerCert.CertDirectory = ""
	s.SecureServing.ServerCert.GeneratedCert = cert
	// Naming a file keeps Complete from spending an RSA key on a certificate of its own.
	s.SecureServing.ServerCert.CertKey.CertFile = c.pki.caFile
	completed, err := s.Complete(ctx)
	if err != nil {
		return options.CompletedOptions{}, err
	}
	completed.SecureServing.ServerCert.CertKey.CertFile = ""
	return completed, nil
}

// apiServerConfig takes the steps of app.NewConfig, with every way in and out
// of the server rerouted between the first step and the rest.
func (c *ControlPlane) apiServerConfig(ctx context.Context, opts options.CompletedOptions, o Options) (*app.Config, error) {
	generic, informers, storage, err := c.genericConfig(ctx, opts)
	if err != nil {
		return nil, err
	}
	paceAddresses(informers)
	if err := c.SharePods(informers); err != nil {
		return nil, err
	}
	if c.limiter, err = newLimiter(o.Limits, informers); err != nil {
		return nil, err
	}
	generic.EffectiveVersion = stampedVersion{generic.EffectiveVersion, o.Version}
	generic.RESTOptionsGetter = calmCaches{sealedSecrets{generic.RESTOptionsGetter, c.sealer}}
	generic.Authentication.Authenticator = union.New(inProcessAuthenticator, generic.Authentication.Authenticator, adminAuthenticator(o.AdminToken))
	generic.EgressSelector = egressselector.NewEgressSelectorWithMap(map[egressselector.EgressType]utilnet.DialFunc{
		egressselector.Cluster:      o.Outside.Dial(),
		egressselector.ControlPlane: memnet.Refuse,
	})
	webhooks := webhookResolver(o.Outside)
	answerAdmissionWebhooks(opts.Admission.GenericAdmission, webhooks)

	config := &app.Config{Options: opts}
	kube, services, initializers, err := app.CreateKubeAPIServerConfig(opts, generic, informers, storage)
	if err != nil {
		return nil, err
	}
	config.KubeAPIs = kube
	kube.ControlPlane.PeerEndpointReconcileInterval = time.Hour // it has no peer
	plane := kube.ControlPlane
	upstream := afterBoot{plane.Generic.AdmissionControl, &c.booted}
	c.heartbeats = &heartbeats{admission: upstream, stored: informers.Coordination().V1().Leases().Lister(), spared: map[string]*coordinationv1.Lease{}}
	series := afterBoot{seriesNamespaceCheck{informers.Core().V1().Namespaces().Lister()}, &c.booted}
	plane.Generic.AdmissionControl = admission.NewChainHandler(
		series, newEventNamer(), orphanage{o.Orphans}, upstream, c.limiter, ownershipTrimmer{o.Lean}, &c.kinds)
	config.ApiExtensions, err = controlplaneapiserver.CreateAPIExtensionsConfig(*plane.Generic, informers, initializers,
		opts.CompletedOptions, opts.MasterCount, services, webhooks)
	if err != nil {
		return nil, err
	}
	config.Aggregator, err = controlplaneapiserver.CreateAggregatorConfig(*plane.Generic, opts.CompletedOptions, informers,
		services, plane.ProxyTransport, plane.PeerProxy, initializers)
	return config, err
}

func (c *ControlPlane) awaitReady(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(c.Admin())
	if err != nil {
		return err
	}
	var last error
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 2*time.Minute, false, func(ctx context.Context) (bool, error) {
		last = client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
		return last == nil, nil
	}); err != nil {
		return fmt.Errorf("not ready: %w", last)
	}
	return nil
}

func parseFlags(sets cliflag.NamedFlagSets, args ...string) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, set := range sets.FlagSets {
		flags.AddFlagSet(set)
	}
	return flags.Parse(args)
}
