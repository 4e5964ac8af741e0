package kubectl

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// getter gives kubectl one cluster. It reads no kubeconfig and keeps no cache on disk.
type getter struct {
	config *rest.Config
	// namespace was given with the command, and fallback is the context's.
	namespace, fallback string
	discovery           discovery.CachedDiscoveryInterface
	mapper              meta.RESTMapper
}

func newGetter(config *rest.Config, namespace, fallback string) (*getter, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(client)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, func(string) {})
	return &getter{config: config, namespace: namespace, fallback: fallback, discovery: cached, mapper: mapper}, nil
}

func (g *getter) ToRESTConfig() (*rest.Config, error)    { return rest.CopyConfig(g.config), nil }
func (g *getter) ToRESTMapper() (meta.RESTMapper, error) { return g.mapper, nil }

func (g *getter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return g.discovery, nil
}

// ToRawKubeConfigLoader is how kubectl learns the namespace, and whether it was given.
func (g *getter) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{
		CurrentContext: "twin", Contexts: map[string]*clientcmdapi.Context{"twin": {Namespace: g.fallback}},
	}, &clientcmd.ConfigOverrides{
		ClusterInfo: clientcmdapi.Cluster{Server: g.config.Host},
		Context:     clientcmdapi.Context{Namespace: g.namespace},
	})
}
