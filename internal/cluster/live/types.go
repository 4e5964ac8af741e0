package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// skippedResources has the resources that are computed on request, or are another view of one that is read anyway.
var skippedResources = []string{"componentstatuses", "events.events.k8s.io", "nodes.metrics.k8s.io"}

// discover notes the server's version, and returns the types that can be listed.
func (r *reader) discover(ctx context.Context) ([]snapshot.Type, error) {
	version, err := r.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	r.snapshot.Version = version.GitVersion
	lists, err := r.ServerPreferredResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && (!partial || len(lists) == 0) {
		return nil, fmt.Errorf("discovering its kinds: %w", err)
	}
	for group, err := range failed {
		anotherVersionWorks := slices.ContainsFunc(lists, func(l *metav1.APIResourceList) bool {
			return len(l.APIResources) > 0 && strings.HasPrefix(l.GroupVersion, group.Group+"/")
		})
		if !anotherVersionWorks {
			r.snapshot.Gaps = append(r.snapshot.Gaps, snapshot.Gap{
				Type:    snapshot.Type{Group: group.Group, Version: group.Version},
				Cause:   snapshot.Failed,
				Message: err.Error(),
			})
		}
	}
	var types []snapshot.Type
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list"}}, lists) {
		group, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			t := snapshot.Type{
				Group:      group.Group,
				Version:    group.Version,
				Resource:   resource.Name,
				Kind:       resource.Kind,
				Namespaced: resource.Namespaced,
			}
			if !slices.Contains(skippedResources, t.GroupResource().String()) {
				types = append(types, t)
			}
		}
	}
	return types, nil
}

// atStorageVersions returns the types with each custom one at its storage version, since listing that version calls no
// conversion webhook. The types of aggregated APIs are left out, and recorded as gaps.
func (r *reader) atStorageVersions(types []snapshot.Type) ([]snapshot.Type, error) {
	objects, err := r.decoded("customresourcedefinitions", "apiservices")
	if err != nil {
		return nil, err
	}
	stored, aggregated := map[string]string{}, map[string]bool{}
	for _, crd := range snapshot.All[*apiextensionsv1.CustomResourceDefinition](objects) {
		for _, v := range crd.Spec.Versions {
			if v.Storage && v.Served {
				stored[crd.Name] = v.Name
			}
		}
	}
	for _, api := range snapshot.All[*apiregistrationv1.APIService](objects) {
		aggregated[api.Name] = api.Spec.Service != nil
	}
	var kept []snapshot.Type
	for _, t := range types {
		if aggregated[t.Version+"."+t.Group] && !t.IsMetrics() {
			r.snapshot.Gaps = append(r.snapshot.Gaps, snapshot.Gap{Type: t, Cause: snapshot.Aggregated})
			r.tally.kinds.Total--
			continue
		}
		t.Version = cmp.Or(stored[t.GroupResource().String()], t.Version)
		kept = append(kept, t)
	}
	return kept, nil
}
