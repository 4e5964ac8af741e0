package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

func TestADeletionThatTheWatchMissedStillComes(t *testing.T) {
	var deleted *corev1.Pod
	pod := &corev1.Pod{}
	EventHandler(func(pod *corev1.Pod, how watch.EventType) {
		if how == watch.Deleted {
			deleted = pod
		}
	}).OnDelete(cache.DeletedFinalStateUnknown{Obj: pod})
	if deleted != pod {
		t.Error("the pod was not passed on")
	}
}
