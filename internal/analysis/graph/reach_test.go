package graph

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// readyPodOf returns a StatefulSet in the namespace shop, and its one pod.
func readyPodOf(name string) (*appsv1.StatefulSet, *corev1.Pod) {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name + "-0"}}
	owner := metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))
	pod.OwnerReferences = []metav1.OwnerReference{*owner}
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return set, pod
}

func TestWhoseNextPodARemovedPodMayBlock(t *testing.T) {
	moved, movedPod := readyPodOf("moved")
	follower, followerPod := readyPodOf("follower")
	followerPod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: make([]corev1.PodAffinityTerm, 1),
	}}
	other, otherPod := readyPodOf("other")
	without := []metav1.Object{moved, follower, followerPod, other, otherPod}
	with := append(slices.Clone(without), movedPod)
	history := &observe.History{Ended: observe.Map[kube.Ref, []observe.PodEvent]{
		kube.KindStatefulSet.Of(moved): {{Pod: movedPod}},
	}}

	for name, c := range map[string]struct {
		action report.Action
		after  []metav1.Object
		want   []string
	}{
		"evicted and replaced": {report.Evicted, with, []string{"moved", "follower"}},
		"evicted for good":     {report.Evicted, without, []string{"moved", "follower", "other"}},
		"deleted":              {report.Deleted, with, []string{"moved", "follower", "other"}},
	} {
		before := observe.NewState(time.Time{}, slices.Values(with))
		after := observe.NewState(time.Time{}, slices.Values(c.after))
		changes := []report.Change{{Object: kube.KindPod.Of(movedPod), Action: c.action}}
		reach := NewReach(changes, before, after, history)
		var got []string
		for _, pod := range []*corev1.Pod{movedPod, followerPod, otherPod} {
			if owner := kube.ControllerOf(pod); reach.MayBlock(owner, pod) {
				got = append(got, owner.Name)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: it may block %v, want %v", name, got, c.want)
		}
	}
}
