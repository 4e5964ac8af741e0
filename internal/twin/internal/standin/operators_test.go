package standin

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/kube/standins"
)

// gatedPod returns a pod whose containers are ready, and whose readiness gate has no condition.
func gatedPod(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: named(name),
		Spec:       corev1.PodSpec{ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "example.com/gate"}}},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.ContainersReady, Status: "True"}}},
	}
}

func (f *fakeTwin) wantGateSet(name string, want bool) {
	f.Helper()
	pod, err := f.kube.CoreV1().Pods("shop").Get(f.Context(), name, metav1.GetOptions{})
	f.check(err)
	if got := len(unsetGates(pod)) == 0; got != want {
		f.Errorf("the gate of %s is set: %t, want %t", name, got, want)
	}
}

func TestReadinessGatesWaitForAnOperator(t *testing.T) {
	run(t, func(f *fakeTwin) {
		starting, old := gatedPod("starting"), gatedPod("old")
		starting.Status.Conditions = nil
		old.ObjectMeta = neglected("old")
		f.add(gatedPod("web"), starting, old)
		f.start()
		f.wait(time.Minute)
		f.wantGateSet("web", false)

		f.add(operatorFor(corev1.Resource("pods/status"))...)
		f.wait(operatorDelay)
		f.wantGateSet("web", true)
		f.wantGateSet("starting", false)
		f.wantGateSet("old", false)
		f.wantAssumed("example.com/gate (ServiceAccount shop/operator)")
	})
}

func TestReadinessGatesAreUndoneOnlyIfAnOperatorWouldSetThem(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.add(gatedPod("web"))
		f.start(standins.ReadinessGates.Name)
		f.wantUndone()
		f.add(operatorFor(corev1.Resource("pods/status"))...)
		f.wait(time.Minute)
		f.wantGateSet("web", false)
		f.wantUndone("Pod shop/web")
	})
}

// addDeletedWidget adds a custom resource whose deletion was asked for some time ago, and which has two finalizers.
func (f *fakeTwin) addDeletedWidget(name string, ago time.Duration) {
	widget := &metav1.PartialObjectMetadata{ObjectMeta: named(name)}
	widget.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(-ago)))
	widget.Finalizers = []string{"example.com/cleanup", metav1.FinalizerDeleteDependents}
	f.check(f.metadata.Tracker().Create(widgets, widget, "shop"))
}

func (f *fakeTwin) wantFinalizers(name string, want ...string) {
	f.Helper()
	widget, err := f.metadata.Resource(widgets).Namespace("shop").Get(f.Context(), name, metav1.GetOptions{})
	f.check(err)
	if !slices.Equal(widget.Finalizers, want) {
		f.Errorf("the finalizers of %s are %v, want %v", name, widget.Finalizers, want)
	}
}

func TestFinalizersAreRemovedWhileAnOperatorRuns(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.addDeletedWidget("recent", 0)
		f.addDeletedWidget("stuck", time.Hour)
		f.start()
		f.wait(time.Minute)
		f.wantFinalizers("recent", "example.com/cleanup", metav1.FinalizerDeleteDependents)

		f.add(operatorFor(widgets.GroupResource())...)
		f.wait(operatorDelay)
		f.wantFinalizers("recent", metav1.FinalizerDeleteDependents)
		f.wantFinalizers("stuck", "example.com/cleanup", metav1.FinalizerDeleteDependents)
	})
}

func TestAnOperatorThatIsDeletedWithItsObjectsRemovesNoFinalizer(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.add(operatorFor(widgets.GroupResource())...)
		f.start()
		f.addDeletedWidget("recent", 0)
		f.wait(time.Second)
		f.check(f.kube.CoreV1().Pods("shop").Delete(f.Context(), "operator", metav1.DeleteOptions{}))
		f.wait(time.Minute)
		f.wantFinalizers("recent", "example.com/cleanup", metav1.FinalizerDeleteDependents)
	})
}

func TestFinalizersSwitchedOff(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.add(operatorFor(widgets.GroupResource())...)
		f.addDeletedWidget("recent", 0)
		f.start(standins.Finalizers.Name)
		f.wait(time.Minute)
		f.wantFinalizers("recent", "example.com/cleanup", metav1.FinalizerDeleteDependents)
		f.wantUndone("Widget shop/recent")
	})
}

func TestAnOperatorThatRunsForRealRemovesItsOwnFinalizer(t *testing.T) {
	run(t, func(f *fakeTwin) {
		f.realPods = []string{"operator"}
		f.add(operatorFor(widgets.GroupResource())...)
		f.start()
		f.addDeletedWidget("recent", 0)
		f.wait(time.Minute)
		f.wantFinalizers("recent", "example.com/cleanup", metav1.FinalizerDeleteDependents)
	})
}
