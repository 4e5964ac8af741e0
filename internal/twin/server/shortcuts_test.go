package server

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/kubedry/kubedry/internal/twin"
)

// defaultRBAC logs each role and binding, without what differs from one cluster to the next.
var defaultRBAC = define("default RBAC", func(ctx context.Context, c *cluster, log logFunc) error {
	// A controller fills in the aggregated roles. Its informer may be the last to get past the rate limit of lists.
	time.Sleep(10 * time.Second)
	client := dynamic.NewForConfigOrDie(c.Config())
	for _, resource := range []string{"clusterroles", "clusterrolebindings", "roles", "rolebindings"} {
		list, err := client.Resource(rbacv1.SchemeGroupVersion.WithResource(resource)).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, item := range list.Items {
			for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
				unstructured.RemoveNestedField(item.Object, "metadata", field)
			}
			text, err := json.Marshal(item.Object)
			if err != nil {
				return err
			}
			log("%s", text)
		}
	}
	return nil
})

// A twin that is to be saved has its default roles created by upstream's own hook.
func TestDefaultRolesAreThoseThatTheServerWouldCreate(t *testing.T) {
	t.Parallel()
	const version = "v1.34.0" // its feature gates are not the default ones
	got := runScenario(t, defaultRBAC, twin.Config{Version: version})
	want := runScenario(t, defaultRBAC, twin.Config{Version: version, Saved: true})
	if len(got) != len(want) || len(want) < 100 {
		t.Errorf("there are %d roles and bindings, and upstream creates %d", len(got), len(want))
	}
	for _, object := range want {
		if !slices.Contains(got, object) {
			t.Errorf("this is missing: %s", object)
		}
	}
}

var startedEvents = define("started events", func(ctx context.Context, c *cluster, log logFunc) error {
	logEvents := func(when string) error {
		time.Sleep(20 * time.Second)
		events, err := c.client.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "reason=Started"})
		if err == nil {
			log("%s: %d", when, len(events.Items))
		}
		return err
	}
	if err := logEvents("source"); err != nil {
		return err
	}
	c.SourceLoaded()
	if err := c.apply(ctx, "pods.yaml"); err != nil {
		return err
	}
	return logEvents("change")
})

func TestRoutineEventsAreStoredOnlyForWhoeverMaySeeThem(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, startedEvents, twin.Config{}), `^source: 0$`, `^change: [1-9]`)
	wantLines(t, runScenario(t, startedEvents, twin.Config{Saved: true}), `^source: [1-9]`)
}
