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
	"k8s.io/client-go/rest"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/controlplane"
	controlplaneapiserver "k8s.io/kubernetes/pkg/controlplane/apiserver"
	generatedopenapi "k8s.io/kubernetes/pkg/generated/openapi"
	"k8s.io/kubernetes/pkg/kubeapiserver"

	"github.com/kubedry/kubedry/internal/memnet"
)

// genericConfig is what the three servers inside kube-apiserver share.
type genericConfig struct {
	*genericapiserver.Config
	informers informers.SharedInformerFactory
	storage   *serverstorage.DefaultStorageFactory
}

// buildGenericConfig applies the options as BuildGenericConfig in
// k8s.io/kubernetes/pkg/controlplane/apiserver/config.go does. That function has the server reach itself over TLS,
// with two new RSA keys. Here the server calls its own handler.
func (c *ControlPlane) buildGenericConfig(ctx context.Context, o options.CompletedOptions) (genericConfig, error) {
	config := genericapiserver.NewConfig(legacyscheme.Codecs)
	config.MergedResourceConfig = controlplane.DefaultAPIResourceConfigSource()
	config.AggregatedDiscoveryGroupManager = aggregated.NewResourceManager("apis")
	config.LongRunningFunc = filters.BasicLongRunningRequestCheck(
		sets.NewString("watch", "proxy"),
		sets.NewString("attach", "exec", "proxy", "log", "portforward"),
	)
	c.loopback = c.loopbackConfig()
	config.LoopbackClientConfig = c.loopback
	client := c.InformerClient(config.LoopbackClientConfig)
	factory := informers.NewSharedInformerFactoryWithOptions(
		client, 10*time.Minute, informers.WithTransform(dropManagedFields))
	err := errors.Join(
		o.GenericServerRunOptions.ApplyTo(config),
		o.SecureServing.SecureServingOptions.ApplyTo(&config.SecureServing),
		o.Features.ApplyTo(config, client, factory),
		o.APIEnablement.ApplyTo(config, config.MergedResourceConfig, legacyscheme.Scheme),
		o.Traces.ApplyTo(nil, config),
		o.Audit.ApplyTo(config),
	)
	if err != nil {
		return genericConfig{}, err
	}
	configureOpenAPI(config)

	storageConfig := kubeapiserver.NewStorageFactoryConfigEffectiveVersion(config.EffectiveVersion)
	storageConfig.APIResourceConfig = config.MergedResourceConfig
	storageConfig.DefaultResourceEncoding.SetEffectiveVersion(config.EffectiveVersion)
	storage, err := storageConfig.Complete(o.Etcd).New()
	if err != nil {
		return genericConfig{}, err
	}
	if err := o.Etcd.ApplyWithStorageFactoryTo(storage, config); err != nil {
		return genericConfig{}, err
	}

	err = o.Authentication.ApplyTo(ctx, &config.Authentication, config.SecureServing, nil,
		config.OpenAPIConfig, config.OpenAPIV3Config, client, factory, config.APIServerID)
	if err != nil {
		return genericConfig{}, err
	}
	config.Authorization.Authorizer, config.RuleResolver, _, err = controlplaneapiserver.BuildAuthorizer(
		ctx, o.CompletedOptions, nil, config.APIServerID, factory)
	return genericConfig{Config: config, informers: factory, storage: storage}, err
}

// loopbackConfig returns the configuration with which the API server calls itself. It authenticates by a token,
// which the server adds to its authenticators, so that its calls have upstream's own identity.
func (c *ControlPlane) loopbackConfig() *rest.Config {
	config := c.Config("", "")
	config.BearerToken = rand.Text()
	// The handler does not exist yet, so it is looked up for each request.
	config.Transport = memnet.Transport(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), loopbackKey{}, true)))
	}))
	return config
}

func dropManagedFields(item any) (any, error) {
	if object, ok := item.(metav1.Object); ok && object.GetManagedFields() != nil {
		object.SetManagedFields(nil)
	}
	return item, nil
}

func configureOpenAPI(config *genericapiserver.Config) {
	definitions := openapi.GetOpenAPIDefinitionsWithoutDisabledFeatures(generatedopenapi.GetOpenAPIDefinitions)
	namer := openapinamer.NewDefinitionNamer(legacyscheme.Scheme, apiextensions.Scheme, aggregatorscheme.Scheme)
	config.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(definitions, namer)
	config.OpenAPIConfig.Info.Title = "Kubernetes"
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(definitions, namer)
	config.OpenAPIV3Config.Info.Title = "Kubernetes"
}
