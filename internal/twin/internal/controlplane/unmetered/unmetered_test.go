package unmetered_test

import (
	"testing"
	"testing/synctest"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/component-base/metrics/legacyregistry"
	_ "k8s.io/component-base/metrics/prometheus/workqueue" // the control plane imports this too

	_ "github.com/kubedry/kubedry/internal/twin/internal/controlplane/unmetered"
)

func TestANamedQueueIsNotMeasured(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[string]{Name: "example"})
		queue.Add("key")
		queue.ShutDown()
	})
	families, err := legacyregistry.DefaultGatherer.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		if family.GetName() == "workqueue_adds_total" {
			t.Error("upstream's provider of metrics was set first")
		}
	}
}
