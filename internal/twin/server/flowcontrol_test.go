package server

import (
	"context"
	"testing"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"
	flowcontrollisters "k8s.io/client-go/listers/flowcontrol/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/registry/flowcontrol/ensurer"

	"github.com/kubedry/kubedry/internal/twin"
)

// lateCaches runs the API server's own upkeep of two default objects that exist already, but are not yet cached.
var lateCaches = define("late caches", func(ctx context.Context, c *cluster, log logFunc) error {
	client := c.client.FlowcontrolV1()

	level := bootstrap.MandatoryPriorityLevelConfigurationExempt
	levelLister := flowcontrollisters.NewPriorityLevelConfigurationLister(newLateCache(level))
	levels := ensurer.NewPriorityLevelConfigurationOps(client.PriorityLevelConfigurations(), levelLister)
	levelStrategy := ensurer.NewMandatoryEnsureStrategy[*flowcontrolv1.PriorityLevelConfiguration]()
	log("priority level: %v", ensurer.EnsureConfiguration(ctx, levels, level, levelStrategy))

	schema := bootstrap.MandatoryFlowSchemaExempt
	schemaLister := flowcontrollisters.NewFlowSchemaLister(newLateCache(schema))
	schemas := ensurer.NewFlowSchemaOps(client.FlowSchemas(), schemaLister)
	schemaStrategy := ensurer.NewMandatoryEnsureStrategy[*flowcontrolv1.FlowSchema]()
	log("flow schema: %v", ensurer.EnsureConfiguration(ctx, schemas, schema, schemaStrategy))
	return nil
})

// newLateCache returns a cache that gets its object only when some cluster time has passed.
func newLateCache[T any](object T) cache.Indexer {
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	time.AfterFunc(10*time.Millisecond, func() {
		_ = indexer.Add(object) // it fails only for an object that has no metadata
	})
	return indexer
}

// If the clock froze, the watchdog would fail this test.
func TestDefaultFlowControlObjectsAreCachedLate(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, lateCaches, twin.Config{}), `^priority level: <nil>$`, `^flow schema: <nil>$`)
}
