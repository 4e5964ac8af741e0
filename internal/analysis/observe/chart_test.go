package observe

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// fakeCluster is an observer of one StatefulSet, on a clock that a test moves.
type fakeCluster struct {
	*Observer
	now time.Time
	set *appsv1.StatefulSet
}

func newFakeCluster() *fakeCluster {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "db"}}
	s := &fakeCluster{now: time.Unix(1, 0), set: set}
	clock := func() time.Time { return s.now }
	s.Observer = newObserver(View{Clock: clock})
	s.take(s.set, watch.Added)
	return s
}

func (s *fakeCluster) pod(name, uid, node string, ready corev1.ConditionStatus) *corev1.Pod {
	owners := []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", Controller: new(true)}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(uid), OwnerReferences: owners},
		Spec:       corev1.PodSpec{NodeName: node},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	}
}

func (s *fakeCluster) later(object metav1.Object, how watch.EventType) {
	s.now = s.now.Add(time.Second)
	s.take(object, how)
}

func (s *fakeCluster) chart(before *State) report.Chart {
	_, history := s.Now()
	return history.Chart(before, []report.Workload{{Object: kube.KindStatefulSet.Of(s.set)}})
}

func TestChartFollowsEachPod(t *testing.T) {
	s := newFakeCluster()
	s.take(s.pod("db-0", "old", "a", corev1.ConditionTrue), watch.Added)
	s.take(s.pod("db-1", "steady", "a", corev1.ConditionTrue), watch.Added)
	before := s.Mark()
	s.later(s.pod("db-0", "old", "a", corev1.ConditionTrue), watch.Deleted)
	s.later(s.pod("db-0", "new", "", corev1.ConditionFalse), watch.Added)
	s.later(s.pod("db-0", "new", "b", corev1.ConditionTrue), watch.Modified)
	scaled := s.set.DeepCopy()
	scaled.Spec.Replicas = new(int32(5))
	s.later(scaled, watch.Modified)

	db := kube.KindStatefulSet.Of(s.set)
	want := report.Chart{
		Curves: []report.Curve{{
			Object:  db,
			Ready:   []report.Step{{Pods: 2}, {From: 1, Pods: 1}, {From: 3, Pods: 2}},
			Desired: []report.Step{{Pods: 1}, {From: 4, Pods: 5}},
		}},
		Lanes: []report.Lane{
			{Pod: "db-0", Workload: db, Node: "a", Spans: []report.Span{
				{Stage: report.Ready}, {From: 1, Stage: report.Gone},
			}},
			{Pod: "db-1", Workload: db, Node: "a", Spans: []report.Span{{Stage: report.Ready}}},
			{Pod: "db-0", Workload: db, Node: "b", Spans: []report.Span{
				{From: 2, Stage: report.Unplaced}, {From: 3, Stage: report.Ready},
			}},
		},
	}
	if diff := cmp.Diff(want, s.chart(before)); diff != "" {
		t.Error(diff)
	}
}

func TestChartCountsWhatItLeavesOut(t *testing.T) {
	s := newFakeCluster()
	before := s.Mark()
	for i := range maxLanes + 7 {
		s.later(s.pod(fmt.Sprint(i), fmt.Sprint(i), "", corev1.ConditionFalse), watch.Added)
		s.later(s.pod(fmt.Sprint(i), fmt.Sprint(i), "a", corev1.ConditionFalse), watch.Modified)
	}
	if chart := s.chart(before); len(chart.Lanes) != maxLanes || chart.MoreLanes != 7 {
		t.Errorf("%d lanes and %d more", len(chart.Lanes), chart.MoreLanes)
	}
}

// A watch that has expired lists again, and tells of each event that is still there as an update.
func TestAnEventHappensOnce(t *testing.T) {
	s, event := newFakeCluster(), &corev1.Event{ObjectMeta: metav1.ObjectMeta{UID: "e"}, Count: 1}
	s.later(event, watch.Added)
	s.later(event, watch.Modified)
	if _, history := s.Now(); !slices.Equal(history.Events, []Event{{time.Unix(2, 0), event}}) {
		t.Errorf("got %v", history.Events)
	}
}
