package syncer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubedry/kubedry/internal/kube"
)

// client reads and writes objects of any kind. It learns of new kinds as they appear.
type client struct {
	runtimeclient.Client
	config *rest.Config
}

// typedKinds has the kinds that this package reads and writes as Go types.
var typedKinds = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)))
	return scheme
})

func newClient(config *rest.Config) (*client, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeJSON
	config.WarningHandler = rest.NoWarnings{}
	config.QPS = -1 // the mapper calls the API under a lock, so a wait for the rate limit would stop the twin's clock
	inner, err := runtimeclient.New(config, runtimeclient.Options{Scheme: typedKinds()})
	return &client{Client: inner, config: config}, err
}

// mappingOf returns how the twin serves an object's kind, in any version. It returns nil if the twin does not.
func (c *client) mappingOf(object *unstructured.Unstructured) *meta.RESTMapping {
	mapping, err := c.RESTMapper().RESTMapping(object.GroupVersionKind().GroupKind())
	if err != nil {
		return nil
	}
	return mapping
}

// refOf names an object as the API server will: with a namespace if, and only if, its kind has one.
func (c *client) refOf(object *unstructured.Unstructured) kube.Ref {
	ref := kube.RefOf(object)
	ref.Namespace = cmp.Or(ref.Namespace, metav1.NamespaceDefault)
	if mapping := c.mappingOf(object); mapping != nil && mapping.Scope.Name() == meta.RESTScopeNameRoot {
		ref.Namespace = ""
	}
	return ref
}

// index returns objects by their refOf.
func (c *client) index(objects []*unstructured.Unstructured) map[kube.Ref]*unstructured.Unstructured {
	byRef := map[kube.Ref]*unstructured.Unstructured{}
	for _, object := range objects {
		byRef[c.refOf(object)] = object
	}
	return byRef
}

// live returns the twin's form of an object, or nil if the twin has none.
func (c *client) live(ctx context.Context, object *unstructured.Unstructured) *unstructured.Unstructured {
	ref, found := c.refOf(object), new(unstructured.Unstructured)
	key := runtimeclient.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
	found.SetGroupVersionKind(object.GroupVersionKind())
	err := c.Get(ctx, key, found)
	if mapping := c.mappingOf(object); meta.IsNoMatchError(err) && mapping != nil { // its version is no longer served
		found.SetGroupVersionKind(mapping.GroupVersionKind)
		err = c.Get(ctx, key, found)
	}
	if err != nil {
		return nil
	}
	return found
}

// hasAny reports whether the twin has one of some objects.
func (c *client) hasAny(ctx context.Context, objects []*unstructured.Unstructured) bool {
	exists := func(object *unstructured.Unstructured) bool { return c.live(ctx, object) != nil }
	return slices.ContainsFunc(objects, exists)
}

// applyServerSide applies a copy of an object, takes over the fields that it sets, and returns the result.
func (c *client) applyServerSide(
	ctx context.Context, object *unstructured.Unstructured, manager string, options ...runtimeclient.ApplyOption,
) (*unstructured.Unstructured, error) {
	applied := object.DeepCopy()
	applied.SetNamespace(c.refOf(object).Namespace)
	options = append(options, runtimeclient.FieldOwner(manager), runtimeclient.ForceOwnership)
	return applied, c.Apply(ctx, runtimeclient.ApplyConfigurationFromUnstructured(applied), options...)
}

// createIfMissing creates an object, and reports whether there was none.
func (c *client) createIfMissing(ctx context.Context, object runtimeclient.Object) (bool, error) {
	err := c.Create(ctx, object)
	if apierrors.IsAlreadyExists(err) {
		return false, nil
	}
	return err == nil, err
}

// stub returns an object that has only its name.
func stub(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	object := new(unstructured.Unstructured)
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}
