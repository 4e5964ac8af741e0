package server

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin"
)

// An event that repeats becomes a series. The scheduler writes each series again every half hour, under a lock.
var seriesRefresh = define("series refresh", func(ctx context.Context, c *cluster, log logFunc) error {
	const manyPods = 200 // twice what the scheduler's client may send in a burst
	refresh := c.config.Start.Add(30 * time.Minute)
	time.Sleep(time.Until(refresh.Add(-3 * time.Minute)))
	namespaces := c.client.CoreV1().Namespaces()
	gone := &corev1.Namespace{ObjectMeta: named("gone")}
	if _, err := namespaces.Create(ctx, gone, metav1.CreateOptions{}); err != nil {
		return err
	}
	time.Sleep(time.Second)
	for namespace, count := range map[string]int{"default": manyPods, "gone": 1} {
		if err := c.createUnschedulablePods(ctx, namespace, count); err != nil {
			return err
		}
	}
	// Each new label on a node has the scheduler try those pods again.
	for round := range 4 {
		time.Sleep(15 * time.Second)
		label := fmt.Appendf(nil, `{"metadata":{"labels":{"round":"%d"}}}`, round)
		_, err := c.client.CoreV1().Nodes().Patch(ctx, "worker-1", types.MergePatchType, label, metav1.PatchOptions{})
		if err != nil {
			return err
		}
	}
	time.Sleep(15 * time.Second)
	if err := namespaces.Delete(ctx, "gone", metav1.DeleteOptions{}); err != nil {
		return err
	}

	// Recording a new event takes the same lock. The scheduler began a few seconds after the twin.
	time.Sleep(time.Until(refresh))
	for range 30 {
		if err := c.createUnschedulablePods(ctx, "default", 1); err != nil {
			return err
		}
		time.Sleep(time.Second)
	}

	// A series is written with a count of 2, and gets a higher one only from the refresh.
	events, err := c.client.EventsV1().Events("default").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	refreshed := kube.Filter(events.Items, func(e eventsv1.Event) bool { return e.Series != nil && e.Series.Count > 2 })
	log("%d series were refreshed", len(refreshed))
	return nil
})

// createUnschedulablePods creates pods that the scheduler tries again whenever a node's label "round" changes.
func (c *cluster) createUnschedulablePods(ctx context.Context, namespace string, count int) error {
	nearAbsentPod := corev1.PodAffinityTerm{
		TopologyKey:   "round",
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "absent"}},
	}
	affinity := &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{nearAbsentPod},
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "pending-"},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "app", Image: "nginx"}},
			Affinity:   &corev1.Affinity{PodAffinity: affinity},
		},
	}
	for range count {
		if _, err := c.client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func TestSchedulerRefreshesItsEventSeries(t *testing.T) {
	t.Parallel()
	wantLines(t, runScenario(t, seriesRefresh, twin.Config{}), `^200 series were refreshed$`)
}

// The API server's own controllers write their series under the same kind of lock.
var missingNamespace = define("missing namespace", func(ctx context.Context, c *cluster, log logFunc) error {
	for _, namespace := range []string{"default", "gone"} {
		event := &eventsv1.Event{
			ObjectMeta:          named("repeated"),
			Regarding:           corev1.ObjectReference{Kind: "Service", Namespace: namespace, Name: "web"},
			EventTime:           metav1.NowMicro(),
			Series:              &eventsv1.EventSeries{Count: 2, LastObservedTime: metav1.NowMicro()},
			Type:                corev1.EventTypeWarning,
			Reason:              "PortOutOfRange",
			Action:              "PortAllocation",
			ReportingController: "acme.test/repair",
			ReportingInstance:   "repair-1",
		}
		before := time.Now()
		_, err := c.client.EventsV1().Events(namespace).Create(ctx, event, metav1.CreateOptions{})
		log("%s took %s: %v", namespace, time.Since(before), err)
	}
	return nil
})

func TestEventSeriesInAMissingNamespaceIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	lines := runScenario(t, missingNamespace, twin.Config{})
	wantLines(t, lines, `^default took 0s: <nil>$`, `^gone took 0s: namespaces "gone" not found$`)
}
