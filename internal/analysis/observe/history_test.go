package observe

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

func TestRestartIsSeenBesideAContainerWithMore(t *testing.T) {
	old := &corev1.Pod{Status: corev1.PodStatus{
		InitContainerStatuses: []corev1.ContainerStatus{{Name: "sidecar", RestartCount: 7}},
		ContainerStatuses:     []corev1.ContainerStatus{{Name: "app"}},
	}}
	pod := old.DeepCopy()
	pod.Status.ContainerStatuses[0].RestartCount = 1

	j := newJournal(time.Now)
	j.pod(old, pod, false)
	j.pod(pod, pod, false)
	if got := j.history(owners{}).Restarts[kube.KindPod.Of(pod)]; len(got) != 1 || got[0].Container != "app" {
		t.Errorf("got %+v, want one restart of app", got)
	}
}
