package kube

import (
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/metrics/pkg/apis/metrics"
)

// Scheme returns the types that an API server has built in.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientscheme.AddToScheme(scheme))
	utilruntime.Must(apiextensionsv1.AddToScheme(scheme))
	utilruntime.Must(apiregistrationv1.AddToScheme(scheme))
	return scheme
})

// IsCustomGroup reports whether an API group is not one of Kubernetes' own.
func IsCustomGroup(group string) bool {
	return !Scheme().IsGroupRegistered(group) && group != metrics.GroupName
}

// builtInKindNames returns the names of Kubernetes' own kinds, without their groups.
var builtInKindNames = sync.OnceValue(func() sets.Set[string] {
	names := sets.New[string]()
	for kind := range Scheme().AllKnownTypes() {
		names.Insert(kind.Kind)
	}
	return names
})
