package observe

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/kube"
)

func TestDaemonSetCountsItsPodsThatAreLeftOut(t *testing.T) {
	agent := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "logs", Name: "agent"}}
	agent.Status = appsv1.DaemonSetStatus{DesiredNumberScheduled: 3, UpdatedNumberScheduled: 3, NumberAvailable: 2}
	ref := kube.KindDaemonSet.Of(agent)
	leftOut := leftout.Expand(&leftout.Cluster{DaemonSets: []leftout.DaemonSet{{Object: ref, Pods: 100}}})

	w := NewState(time.Time{}, slices.Values([]metav1.Object{agent})).withLeftOut(leftOut).Workload(ref)
	if w.Desired != 103 || w.Available != 102 || w.Ready != 100 || w.RolledOut {
		t.Errorf("the workload is %+v", w)
	}

	resizes := []resize{{workload: ref, Point: Point{Value: 2}}}
	h := &History{Ready: Map[kube.Ref, Series]{ref: {{Value: 3}, {Value: 2}}}, resizes: resizes}
	h.addLeftOut(leftOut)
	if h.Ready[ref].Lowest() != 102 || h.resizes[0].Value != 102 || resizes[0].Value != 2 {
		t.Errorf("the history has %v ready and the resizes %v, and the journal %v", h.Ready[ref], h.resizes, resizes)
	}
}
