package change

import (
	"cmp"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/kubedry/kubedry/internal/kube"
)

var requestInfo = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// Describe reads a request as the API server does.
func Describe(req *http.Request) (*request.RequestInfo, error) {
	return requestInfo.NewRequestInfo(req)
}

// Kinds knows the kind of each of a cluster's resources.
type Kinds struct{ mapper meta.ResettableRESTMapper }

// NewKinds returns those of the cluster of config, which is asked when they are first needed.
func NewKinds(config *rest.Config) (Kinds, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return Kinds{}, err
	}
	return Kinds{restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client))}, nil
}

// ObjectOf names what a request is about. If its resource is known to be served, one that is new is looked up.
func (k Kinds) ObjectOf(info *request.RequestInfo, served bool) kube.Ref {
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	kind, err := k.mapper.KindFor(resource)
	if err != nil && served {
		k.mapper.Reset()
		kind, _ = k.mapper.KindFor(resource)
	}
	object := kube.Ref{Group: info.APIGroup, Kind: cmp.Or(kind.Kind, info.Resource), Namespace: info.Namespace, Name: info.Name}
	if resource.GroupResource() == corev1.Resource("namespaces") {
		object.Namespace = ""
	}
	return object
}
