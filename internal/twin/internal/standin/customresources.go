package standin

import (
	"context"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsinformers "k8s.io/apiextensions-apiserver/pkg/client/informers/externalversions/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/kubedry/kubedry/internal/kube"
)

// watchCRDs returns an informer of CustomResourceDefinitions that runs until ctx ends.
func watchCRDs(ctx context.Context, env Env) cache.SharedIndexInformer {
	crds := apiextensionsinformers.NewCustomResourceDefinitionInformer(env.Clients.CRDs, 0, cache.Indexers{})
	go crds.RunWithContext(ctx)
	return crds
}

// whenDefined calls defined once, as soon as a custom resource is served, with the version that is stored.
func whenDefined(
	crds cache.SharedIndexInformer, resource schema.GroupResource, defined func(kube.Kind, schema.GroupVersionResource),
) {
	called := false // an informer calls each handler from one goroutine
	onEvent(crds, func(crd *apiextensionsv1.CustomResourceDefinition, event watch.EventType) {
		if called || event == watch.Deleted || crd.Name != resource.String() {
			return
		}
		version, err := apihelpers.GetCRDStorageVersion(crd)
		if err != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			return
		}
		called = true
		defined(kube.Kind{Group: resource.Group, Kind: crd.Spec.Names.Kind}, resource.WithVersion(version))
	})
}

// decodeField decodes a top-level field of a custom resource, such as its spec. What does not fit T is left zero.
func decodeField[T any](object *unstructured.Unstructured, field string) T {
	var decoded T
	if fields, ok := object.Object[field].(map[string]any); ok {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &decoded)
	}
	return decoded
}
