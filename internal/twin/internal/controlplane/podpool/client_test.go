package podpool

import (
	"net/http"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/memnet"
)

const watchEvents = `
{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Pod",
  "metadata": {"name": "web", "resourceVersion": "1", "managedFields": [{"manager": "kubelet"}]}}}
{"type": "MODIFIED", "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "resourceVersion": "2"}}}
{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "code": 410}}
`

func TestWatchesShareTheirPods(t *testing.T) {
	requests := 0
	config := &rest.Config{Transport: memnet.Transport(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests++
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(watchEvents))
	}))}
	var pool Pool
	watch := func() (added, modified *corev1.Pod, failure *metav1.Status) {
		changes, err := pool.Client(config).CoreV1().Pods("").Watch(t.Context(), metav1.ListOptions{})
		if err != nil {
			t.Fatal(err)
		}
		defer changes.Stop()
		events := changes.ResultChan()
		return (<-events).Object.(*corev1.Pod), (<-events).Object.(*corev1.Pod), (<-events).Object.(*metav1.Status)
	}
	added, modified, failure := watch()
	if added.ManagedFields != nil || modified.ResourceVersion != "2" || failure.Code != http.StatusGone {
		t.Errorf("the watch has %v, %v and %v", added, modified, failure)
	}
	if addedToo, modifiedToo, _ := watch(); addedToo != added || modifiedToo != modified {
		t.Error("the second watch has pods of its own")
	}
	if requests != 2 {
		t.Errorf("two watches made %d requests", requests)
	}
}

func TestOnlyRecentEventsAreKept(t *testing.T) {
	var decoded decodedPods
	first := decoded.entryFor([]byte("first"))
	for i := range 2 * recentEvents {
		if i == recentEvents && decoded.entryFor([]byte("first")) != first {
			t.Error("a recent event has been forgotten")
		}
		decoded.entryFor([]byte(strconv.Itoa(i)))
	}
	if decoded.entryFor([]byte("first")) == first {
		t.Error("an old event is still kept")
	}
}
