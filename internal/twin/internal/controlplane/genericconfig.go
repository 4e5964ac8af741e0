package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/filters"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/apiserver/pkg/util/openapi"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/controlplane"
	controlplaneapiserver "k8s.io/kubernetes/pkg/controlplane/apiserver"
	generatedopenapi "k8s.io/kubernetes/pkg/generated/openapi"
	"k8s.io/kubernetes/pkg/kubeapiserver"

	"github.com/kubedry/kubedry/internal/twin/internal/memnet"
)

// genericConfig applies the options as upstream's BuildGenericConfig does. That one has the server
// reach itself over TLS, with two new RSA keys. Here it calls its own handler.
func (c *ControlPlane) genericConfig(ctx context.Context, o options.CompletedOptions) (*genericapiserver.Config, informers.SharedInformerFactory, *serverstorage.DefaultStorageFactory, error) {
	config := genericapiserver.NewConfig(legacyscheme.Codecs)
	config.MergedResourceConfig = controlplane.DefaultAPIResourceConfigSource()
	config.AggregatedDiscoveryGroupManager = aggregated.NewResourceManager("apis")
	config.LongRunningFunc = filters.BasicLongRunningRequestCheck(sets.NewString("watch", "proxy"), sets.NewString("attach", "exec", "proxy", "log", "portforward"))

	loopback := c.Config("", "")
	loopback.BearerToken = rand.Text()
	loopback.Transport = memnet.Transport(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.handler.ServeHTTP(w, r) }))
	config.LoopbackClientConfig = loopback
	client := kubernetes.NewForConfigOrDie(loopback)
	shared := informers.NewSharedInformerFactoryWithOptions(client, 10*time.Minute, informers.WithTransform(func(obj any) (any, error) {
		if o, ok := obj.(metav1.Object); ok && o.GetManagedFields() != nil {
			o.SetManagedFields(nil)
		}
		return obj, nil
	}))
	if err := errors.Join(
		o.GenericServerRunOptions.ApplyTo(config),
		o.SecureServing.SecureServingOptions.ApplyTo(&config.SecureServing),
		o.Features.ApplyTo(config, client, shared),
		o.APIEnablement.ApplyTo(config, config.MergedResourceConfig, legacyscheme.Scheme),
		o.Traces.ApplyTo(nil, config),
		o.Audit.ApplyTo(config),
	); err != nil {
		return nil, nil, nil, err
	}

	definitions := openapi.GetOpenAPIDefinitionsWithoutDisabledFeatures(generatedopenapi.GetOpenAPIDefinitions)
	namer := openapinamer.NewDefinitionNamer(legacyscheme.Scheme, apiextensions.Scheme, aggregatorscheme.Scheme)
	config.OpenAPIConfig, config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIConfig(definitions, namer), genericapiserver.DefaultOpenAPIV3Config(definitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIV3Config.Info.Title = "Kubernetes", "Kubernetes"

	stores := kubeapiserver.NewStorageFactoryConfigEffectiveVersion(config.EffectiveVersion)
	stores.APIResourceConfig = config.MergedResourceConfig
	stores.DefaultResourceEncoding.SetEffectiveVersion(config.EffectiveVersion)
	storage, err := stores.Complete(o.Etcd).New()
	if err != nil {
		return nil, nil, nil, err
	}
	if err := errors.Join(
		o.Etcd.ApplyWithStorageFactoryTo(storage, config),
		o.Authentication.ApplyTo(ctx, &config.Authentication, config.SecureServing, nil, config.OpenAPIConfig, config.OpenAPIV3Config, client, shared, config.APIServerID),
	); err != nil {
		return nil, nil, nil, err
	}
	config.Authorization.Authorizer, config.RuleResolver, _, err = controlplaneapiserver.BuildAuthorizer(ctx, o.CompletedOptions, nil, config.APIServerID, shared)
	return config, shared, storage, err
}
