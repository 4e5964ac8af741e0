package progress

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

var (
	start = time.Unix(1000, 0)
	db    = kube.KindStatefulSet.Named("shop", "db")
)

// waitingPod returns the pod of db, whose container waits for a reason.
func waitingPod(reason string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0", UID: "pod"}}
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", Controller: new(true)},
	}
	pod.Spec.NodeName = "a"
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: waiting}}
	return pod
}

func stateAt(elapsed time.Duration, pod *corev1.Pod) *observe.State {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	objects := []metav1.Object{node}
	if pod != nil {
		set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: db.Namespace, Name: db.Name}}
		objects = append(objects, set, pod)
	}
	return observe.NewState(start.Add(elapsed), slices.Values(objects))
}

func TestStatus(t *testing.T) {
	const starting, unpullable = "ContainerCreating", "ImagePullBackOff"
	tests := map[string]struct {
		reason             string
		elapsed            time.Duration
		startsLater        bool
		restarts, rejected int
		inTwin, inLive     Status
	}{
		"a start": {
			reason: starting, elapsed: 5 * time.Minute, inTwin: Progressing, inLive: Progressing,
		},
		"a start that hangs": {
			reason: starting, elapsed: 11 * time.Minute, inTwin: Stalled, inLive: Stalled,
		},
		"a slow start that is known to end": {
			reason: starting, elapsed: 11 * time.Minute, startsLater: true, inTwin: Progressing, inLive: Progressing,
		},
		"a known fault when time is up": {
			reason: unpullable, elapsed: 70 * time.Second, inTwin: Stalled, inLive: Progressing,
		},
		"a known fault after every retry": {
			reason: unpullable, elapsed: 3 * time.Minute, inTwin: Stalled, inLive: Stalled,
		},
		"two restarts when time is up": {
			reason: starting, elapsed: time.Second, restarts: 2, inTwin: CrashLooping, inLive: Progressing,
		},
		"three restarts": {
			reason: starting, elapsed: time.Second, restarts: 3, inTwin: CrashLooping, inLive: CrashLooping,
		},
		"twenty rejections": {
			reason: starting, elapsed: time.Second, rejected: 20, inTwin: Progressing, inLive: Storming,
		},
		"forty rejections": {
			reason: starting, elapsed: time.Second, rejected: 40, inTwin: Storming, inLive: Storming,
		},
	}
	for name, test := range tests {
		pod := waitingPod(test.reason)
		events := []observe.PodEvent{{At: start, Pod: pod, Container: "app"}}
		history := &observe.History{
			Restarts: observe.Map[kube.Ref, []observe.PodEvent]{db: slices.Repeat(events, test.restarts)},
			Rejected: observe.Map[kube.Ref, []observe.PodEvent]{db: slices.Repeat(events, test.rejected)},
		}
		nextChanges := map[types.UID]time.Time{}
		if test.startsLater {
			nextChanges[pod.UID] = start.Add(20 * time.Minute)
		}
		statusUnder := func(thresholds Thresholds) Status {
			patience := Patience{Stall: observe.DefaultDeadline, Limit: start.Add(time.Hour)}
			tracker := NewTracker(stateAt(0, nil), patience, thresholds)
			tracker.Update(stateAt(0, pod), &observe.History{}, nextChanges)
			tracker.Update(stateAt(test.elapsed, pod), history, nextChanges)
			return tracker.Outcome().Workloads[db].Status
		}
		inTwin, inLive := statusUnder(Twin), statusUnder(Live)
		if inTwin != test.inTwin || inLive != test.inLive {
			t.Errorf("%s: got %s in a twin and %s live, want %s and %s", name, inTwin, inLive, test.inTwin, test.inLive)
		}
	}
}

func TestDeletedWorkloadIsRemembered(t *testing.T) {
	tracker := NewTracker(stateAt(0, waitingPod("")), Patience{Stall: time.Hour}, Twin)
	end := stateAt(time.Minute, nil)
	tracker.Update(end, &observe.History{}, nil)
	if seen := tracker.Outcome().EverSeen(end); len(seen) != 1 || seen[0].Object != db {
		t.Errorf("got %v, want only %s", seen, db)
	}
	if quiet := tracker.QuietFor(); quiet != time.Minute {
		t.Errorf("it has been quiet for %s, want a minute", quiet)
	}
}
