package podpool

import (
	"runtime"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestPoolForgetsPodsThatAreGone(t *testing.T) {
	var pool Pool
	pod := func(uid string) *corev1.Pod { return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(uid)}} }
	held := pool.Share(pod("held"))
	for i := range 2000 {
		pool.Share(pod(strconv.Itoa(i)))
		if i%100 == 0 {
			runtime.GC()
		}
	}
	if len(pool.latest) > 300 {
		t.Errorf("the pool remembers %d pods", len(pool.latest))
	}
	if pool.Share(pod("held")) != held {
		t.Error("a pod that is still held is no longer shared")
	}
}

func TestOnlyEqualPodsAreShared(t *testing.T) {
	changes := map[string]func(*corev1.Pod){
		"resource version": func(pod *corev1.Pod) { pod.ResourceVersion = "2" },
		"phase":            func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded },
		"name":             func(pod *corev1.Pod) { pod.Name = "other" },
		"namespace":        func(pod *corev1.Pod) { pod.Namespace = "other" },
	}
	for field, change := range changes {
		var pool Pool
		first := pool.Share(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "uid", Name: "web", ResourceVersion: "1"}})
		second := first.DeepCopy()
		change(second)
		if pool.Share(second) == first {
			t.Errorf("a pod with another %s was replaced by the first", field)
		}
	}
}
