package observe

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/snapshot"
)

// Item is an object of any kind.
type Item struct {
	Ref      report.Object
	Resource schema.GroupResource
	metav1.Object
	// Custom is the whole object if it is a custom resource. Others have only their metadata.
	Custom *unstructured.Unstructured
}

// Inventory lists every object but events, in order. A kind whose API is down is left out.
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
	whole, partial := dynamic.NewForConfigOrDie(o.view.Config), metadata.NewForConfigOrDie(o.view.Config)
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, r := range list.APIResources {
			resource := version.WithResource(r.Name)
			add := func(o metav1.Object, custom *unstructured.Unstructured) {
				items = append(items, Item{Ref(r.Kind, o), resource.GroupResource(), o, custom})
			}
			switch {
			case r.Kind == "Event":
			case snapshot.IsCustom(version.Group):
				// This fails while the kind's conversion webhook is down.
				if all, err := whole.Resource(resource).List(ctx, metav1.ListOptions{}); err == nil {
					for i := range all.Items {
						add(&all.Items[i], &all.Items[i])
					}
				}
			default:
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
	slices.SortFunc(items, func(a, b Item) int { return a.Ref.Compare(b.Ref) })
	return items, nil
}
