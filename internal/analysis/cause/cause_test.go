package cause

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// explainWaiting explains a StatefulSet whose only pod has a container that waits.
func explainWaiting(name, reason, message string) Cause {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	owner := metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name + "-0"}}
	pod.OwnerReferences = []metav1.OwnerReference{*owner}
	pod.Spec.NodeName = "a"
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: waiting}}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}

	state := observe.NewState(time.Unix(0, 0), slices.Values([]metav1.Object{set, pod, node}))
	return OfWorkload(state, state.Workload(kube.KindStatefulSet.Of(set)))
}

func TestCauseKeepsItsObjects(t *testing.T) {
	c := explainWaiting("db", "CreateContainerConfigError", `secret "login" not found`)
	const text = `StatefulSet shop/db → Pod db-0 → container app: CreateContainerConfigError: secret "login" not found`
	if c.String() != text {
		t.Errorf("got %s", c)
	}
	want := []kube.Ref{
		kube.KindStatefulSet.Named("shop", "db"),
		kube.KindPod.Named("shop", "db-0"),
		kube.KindSecret.Named("shop", "login"),
	}
	if !slices.Equal(c.Path(), want) || c.Transient {
		t.Errorf("the path is %v, and transient is %t", c.Path(), c.Transient)
	}
}

func TestCausesWithOneMissingObjectShareTheirRoot(t *testing.T) {
	const reason = "CreateContainerConfigError"
	absent := explainWaiting("db", reason, `secret "login" not found`)
	lacksKey := explainWaiting("queue", reason, `couldn't find key user in Secret shop/login`)
	other := explainWaiting("db", reason, `secret "other" not found`)
	if absent.Root() != lacksKey.Root() || absent.Root() == other.Root() {
		t.Errorf("the roots are %v, %v and %v", absent.Root(), lacksKey.Root(), other.Root())
	}
}

func TestStartingPodIsTransient(t *testing.T) {
	if c := explainWaiting("db", "ContainerCreating", ""); !c.Transient {
		t.Errorf("got %s", c)
	}
}

func TestCommandQuotesTheName(t *testing.T) {
	remedy := Remedy{Advice: "Run:", Command: Command{Verb: "delete", Object: kube.KindRole.Named("shop", "a b")}}
	if got := remedy.String(); got != "Run: kubectl -n shop delete role 'a b'" {
		t.Errorf("got %s", got)
	}
}

func TestAPodThatTerminatesOnALostNodeIsTracedToThatNode(t *testing.T) {
	for graceLeft, isTransient := range map[time.Duration]bool{10 * time.Minute: true, -2 * time.Minute: false} {
		w := newWorld(1)
		pod := serve(w.pod("db-0", w.workload(kube.KindStatefulSet, 1, plainApp()), plainApp()), 0)
		pod.DeletionTimestamp = &metav1.Time{Time: w.state().At.Add(graceLeft)}
		w.powerOffFirstNode()
		c := OfPod(w.state(), pod)
		if !slices.Contains(c.Path(), kube.KindNode.Named("", nodeName(0))) || c.Transient != isTransient {
			t.Errorf("with %s of its grace period left, got %s, transient: %t", graceLeft, c.Path(), c.Transient)
		}
	}
}
