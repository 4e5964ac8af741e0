package controlplane

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"
)

const (
	// discoveryPeriod is how often the garbage collector and the quota controller look for new kinds, in
	// k8s.io/kubernetes/cmd/kube-controller-manager/app/core.go.
	discoveryPeriod = 30 * time.Second
	// discoverySettleTime is how long after a write discovery may still change.
	// The discovery of an aggregated API is retried each minute, with no write.
	discoverySettleTime = 5 * time.Minute
)

// pollDiscovery calls discover once in each discoveryPeriod until ctx ends.
// It leaves out the calls when no CRD or APIService has been written for discoverySettleTime.
func (c *ControlPlane) pollDiscovery(ctx context.Context, discover func(context.Context)) {
	var writesSeen int64
	lastWrite := time.Now()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if writes := c.kindChanges.Writes(); writes != writesSeen {
			writesSeen = writes
			lastWrite = time.Now()
		}
		if time.Since(lastWrite) < discoverySettleTime {
			discover(ctx)
		}
	}, discoveryPeriod)
}

// WatchAllKinds calls watch once for each kind that the garbage collector watches, also for the kinds that are
// defined later, with the collector's own informer. It begins when the controllers start, and returns when ctx ends.
func (c *ControlPlane) WatchAllKinds(ctx context.Context, watch func(meta.RESTMapping, cache.SharedIndexInformer)) {
	select {
	case <-c.controllersStarted:
	case <-ctx.Done():
		return
	}
	client := discovery.NewDiscoveryClientForConfigOrDie(c.Admin())
	watched := sets.New[schema.GroupVersionResource]()
	c.pollDiscovery(ctx, func(ctx context.Context) {
		for _, mapping := range collectedKinds(ctx, client) {
			if watched.Has(mapping.Resource) {
				continue
			}
			if informer, err := c.allKinds.ForResource(mapping.Resource); err == nil {
				watch(mapping, informer.Informer())
				watched.Insert(mapping.Resource)
			}
		}
		c.allKinds.Start(ctx.Done())
	})
}

// collectedKinds returns the resources that the garbage collector watches, each with its kind. It picks them as
// GetDeletableResources in k8s.io/kubernetes/pkg/controller/garbagecollector/garbagecollector.go does.
func collectedKinds(ctx context.Context, client *discovery.DiscoveryClient) []meta.RESTMapping {
	// Discovery is partial while an aggregated API is down, and is still of use.
	lists, _ := client.ServerPreferredResourcesWithContext(ctx)
	canBeCollected := discovery.SupportsAllVerbs{Verbs: []string{"delete", "list", "watch"}}
	var mappings []meta.RESTMapping
	for _, list := range discovery.FilteredBy(canBeCollected, lists) {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			continue
		}
		for _, r := range list.APIResources {
			resource := version.WithResource(r.Name)
			if _, ignored := garbagecollector.DefaultIgnoredResources()[resource.GroupResource()]; !ignored {
				kind := version.WithKind(r.Kind)
				mappings = append(mappings, meta.RESTMapping{Resource: resource, GroupVersionKind: kind})
			}
		}
	}
	return mappings
}
