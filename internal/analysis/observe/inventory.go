package observe

import (
	"context"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/kubedry/kubedry/internal/kube"
)

// Item is an object of any kind.
type Item struct {
	Ref      kube.Ref
	Resource schema.GroupResource
	metav1.Object
	// Custom is the whole object if it is a custom resource. Others have only their metadata.
	Custom *unstructured.Unstructured
	// Unlisted is set on a CustomResourceDefinition whose objects could not be listed, to the reason.
	Unlisted string
}

// Inventory lists every object but events, in order. A custom kind that cannot be listed is noted
// on its CustomResourceDefinition. An aggregated API that is down is left out.
func (o *Observer) Inventory(ctx context.Context) ([]Item, error) {
	client, err := discovery.NewDiscoveryClientForConfig(o.view.Config)
	if err != nil {
		return nil, err
	}
	lists, err := client.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("discovering kinds: %w", err)
	}
	var items []Item
	unlisted := map[string]string{} // the reason, by the name of the CRD
	whole, partial := dynamic.NewForConfigOrDie(o.view.Config), metadata.NewForConfigOrDie(o.view.Config)
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, r := range list.APIResources {
			resource := version.WithResource(r.Name)
			kind := kube.Kind{Group: version.Group, Kind: r.Kind}
			add := func(o metav1.Object, custom *unstructured.Unstructured) {
				item := Item{Ref: kind.Of(o), Resource: resource.GroupResource(), Object: o, Custom: custom}
				items = append(items, item)
			}
			if kind.IsCustom() {
				all, err := listCustom(ctx, whole, resource)
				if err != nil {
					unlisted[resource.GroupResource().String()] = err.Error()
				}
				for i := range all {
					add(&all[i], &all[i])
				}
			} else if r.Kind != kube.KindEvent.Kind { // two of Kubernetes' own groups have events
				all, err := partial.Resource(resource).List(ctx, metav1.ListOptions{})
				if err != nil {
					return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
				}
				for i := range all.Items {
					add(&all.Items[i], nil)
				}
			}
		}
	}
	for i, item := range items {
		if item.Ref.Is(kube.KindCustomResourceDefinition) {
			items[i].Unlisted = unlisted[item.Ref.Name]
		}
	}
	slices.SortFunc(items, func(a, b Item) int { return a.Ref.Compare(b.Ref) })
	return items, nil
}

var definitions = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// listCustom lists a custom kind.
// While its conversion webhook is down, only the version that it is stored in can be read.
func listCustom(
	ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource,
) ([]unstructured.Unstructured, error) {
	list, failure := client.Resource(resource).List(ctx, metav1.ListOptions{})
	if failure == nil {
		return list.Items, nil
	}
	definition, err := client.Resource(definitions).Get(ctx, resource.GroupResource().String(), metav1.GetOptions{})
	if err != nil {
		return nil, failure
	}
	stored, _, _ := unstructured.NestedStringSlice(definition.Object, "status", "storedVersions")
	for _, version := range stored {
		if version == resource.Version {
			continue
		}
		asStored := client.Resource(resource.GroupResource().WithVersion(version))
		if list, err := asStored.List(ctx, metav1.ListOptions{}); err == nil {
			return list.Items, nil
		}
	}
	return nil, failure
}
