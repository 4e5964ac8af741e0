package placement

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/profile"

	"github.com/kubedry/kubedry/internal/cluster/leftout"
)

// TestMain lets the scheduler run on a virtual clock.
func TestMain(m *testing.M) {
	utilruntime.ErrorHandlers = nil // one of them has a time from the wall clock, and would sleep until then
	// The scheduler asks for a signal, and Go's first such request must come from outside the virtual clock.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR2)
	os.Exit(m.Run())
}

func newNode(name string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"zone": "a"}}}
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("10"), corev1.ResourcePods: resource.MustParse("100"),
	}
	return node
}

func newPod(name, cpu string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}}
	container := corev1.Container{Image: "web"}
	container.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	pod.Spec = corev1.PodSpec{SchedulerName: corev1.DefaultSchedulerName, Containers: []corev1.Container{container}}
	return pod
}

// testCase is a cluster of the nodes "played" and "other". The first has a pod of 4 of its 10 cores, which is left out.
type testCase struct {
	played  *corev1.Node
	leftOut leftout.Cluster
}

func newTestCase() *testCase {
	neighbour := leftout.PodGroup{Like: newPod("", "4")}
	neighbour.Like.Namespace, neighbour.Like.Status.Phase = "data", corev1.PodRunning
	neighbour.Add(leftout.Pod{Name: "db", Node: "played"}, map[string]string{"app": "db"})
	data := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "data", Labels: map[string]string{"tier": "data"}}}
	return &testCase{played: newNode("played"), leftOut: leftout.Cluster{
		Nodes:      []*corev1.Node{newNode("other")},
		Namespaces: []*corev1.Namespace{data},
		PodGroups:  []leftout.PodGroup{neighbour},
		NodeTypes:  map[string]int{"played": 1, "other": 1},
	}}
}

// schedule has upstream's scheduler place some pods in turn. It returns the nodes that it has bound pods to.
func (c *testCase) schedule(t *testing.T, pods ...*corev1.Pod) (bound []string, needs leftout.Needs) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer time.Sleep(time.Minute) // by then all of the scheduler's goroutines have ended
		defer cancel()
		client := fake.NewClientset(c.played)
		client.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
			binding, isBinding := action.(clienttesting.CreateAction).GetObject().(*corev1.Binding)
			if isBinding {
				bound = append(bound, binding.Target.Name)
			}
			return isBinding, binding, nil
		})
		factory := informers.NewSharedInformerFactory(client, 0)
		recorders := profile.NewRecorderFactory(silentBroadcaster{})
		s, err := scheduler.New(ctx, client, factory, nil, recorders)
		if err != nil {
			t.Fatal(err)
		}
		factory.Start(ctx.Done())
		synctest.Wait()
		var log leftout.NeedsLog
		if err := Install(ctx, s, factory, leftout.Expand(&c.leftOut), &log); err != nil {
			t.Fatal(err)
		}
		go s.Run(ctx)
		for _, pod := range pods {
			pod.CreationTimestamp = metav1.Now()
			if _, err := client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
		}
		needs = log.Needs()
	})
	return bound, needs
}

type silentBroadcaster struct{ events.EventBroadcaster }

func (silentBroadcaster) NewRecorder(*runtime.Scheme, string) events.EventRecorderLogger {
	return &events.FakeRecorder{}
}

func (c *testCase) want(t *testing.T, pods []*corev1.Pod, wantBound, wantNeeded []string) {
	t.Helper()
	bound, needs := c.schedule(t, pods...)
	if !slices.Equal(bound, wantBound) || !slices.Equal(needs.Nodes, wantNeeded) || needs.Whole != "" {
		t.Errorf("bound to %v with the needs %+v, want %v and %v", bound, needs, wantBound, wantNeeded)
	}
}

var onlyPlayed, onlyOther = []string{"played"}, []string{"other"}

func TestPodGoesToAPlayedNodeThatIsAlike(t *testing.T) {
	newTestCase().want(t, []*corev1.Pod{newPod("web", "1")}, onlyPlayed, nil)
}

func TestPickedNodeIsNeededIfNoPlayedOneWillDo(t *testing.T) {
	t.Run("pods that are left out take room", func(t *testing.T) {
		newTestCase().want(t, []*corev1.Pod{newPod("web", "7")}, nil, onlyOther)
	})
	t.Run("it is of another type", func(t *testing.T) {
		c := newTestCase()
		c.leftOut.NodeTypes["other"] = 2
		c.want(t, []*corev1.Pod{newPod("web", "1")}, nil, onlyOther)
	})
	t.Run("it lacks an image that the played one has", func(t *testing.T) {
		c := newTestCase()
		c.played.Status.Images = []corev1.ContainerImage{{Names: []string{"docker.io/library/web:latest"}}}
		c.want(t, []*corev1.Pod{newPod("web", "1")}, nil, onlyOther)
	})
}

func TestAntiAffinityCountsPodsAndNamespacesThatAreLeftOut(t *testing.T) {
	pod := newPod("web", "1")
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			LabelSelector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "data"}},
			TopologyKey:       "zone",
		}},
	}}
	newTestCase().want(t, []*corev1.Pod{pod}, nil, nil)
}

func TestPassedOverNodeIsNeededIfItsSubstituteKeepsAPodOut(t *testing.T) {
	c := newTestCase()
	c.played.Labels["pool"] = "only"
	pinned := newPod("pinned", "5")
	pinned.Spec.NodeSelector = map[string]string{"pool": "only"}
	c.want(t, []*corev1.Pod{newPod("web", "2"), pinned}, onlyPlayed, onlyOther)
}

func TestPreemptionNeedsTheWholeCluster(t *testing.T) {
	c := newTestCase()
	c.leftOut.Nodes = nil
	urgent := newPod("urgent", "7")
	urgent.Spec.Priority = new(int32(1000))
	if _, needs := c.schedule(t, urgent); needs.Whole != "a pod preempts others" {
		t.Errorf("the needs are %+v", needs)
	}
}
