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

var requestInfo = request.RequestInfoFactory{
	APIPrefixes:          sets.NewString("api", "apis"),
	GrouplessAPIPrefixes: sets.NewString("api"),
}

// Describe returns a request's verb, resource, namespace and name, as the API server reads them.
func Describe(req *http.Request) (*request.RequestInfo, error) {
	return requestInfo.NewRequestInfo(req)
}

// Kinds knows the kind of each of a cluster's resources.
type Kinds struct{ mapper meta.ResettableRESTMapper }

// NewKinds returns the Kinds of the cluster of config. It reads the cluster's discovery only when that is first needed.
func NewKinds(config *rest.Config) (Kinds, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return Kinds{}, err
	}
	return Kinds{restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client))}, nil
}

// ObjectOf returns the object that a request is about. If the kind is not known, the resource's name stands in for it.
// served says that the server has accepted the request. Discovery is then read again for an unknown resource,
// since its CustomResourceDefinition may be new.
func (k Kinds) ObjectOf(info *request.RequestInfo, served bool) kube.Ref {
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	kind, err := k.mapper.KindFor(resource)
	if err != nil && served {
		k.mapper.Reset()
		kind, _ = k.mapper.KindFor(resource)
	}
	object := kube.Kind{Group: info.APIGroup, Kind: cmp.Or(kind.Kind, info.Resource)}.Named(info.Namespace, info.Name)
	if resource.GroupResource() == corev1.Resource("namespaces") {
		object.Namespace = "" // RequestInfo gives a Namespace its own name as its namespace
	}
	return object
}
