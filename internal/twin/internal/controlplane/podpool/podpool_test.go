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
		if pool.Share(pod(strconv.Itoa(i))); i%100 == 0 {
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
