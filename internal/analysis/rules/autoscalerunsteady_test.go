package rules

import (
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// A twin's load is steady, so no story can make an autoscaler flap.
func TestFlapping(t *testing.T) {
	hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	findingsFor := func(replicas ...int) []Finding {
		var wanted observe.Series
		for _, count := range replicas {
			wanted = append(wanted, observe.Point{Value: count})
		}
		e := rehearsalOf()
		e.Before, e.After = stateOf(start, hpa), stateOf(start, hpa)
		e.History.Scaled = observe.Map[kube.Ref, observe.Series]{kube.KindHorizontalPodAutoscaler.Of(hpa): wanted}
		return unsteadyAutoscalers(evidence.NewCase(e))
	}
	if found := findingsFor(2, 4, 8, 6); len(found) != 0 {
		t.Errorf("an overshoot is no flapping: %+v", found)
	}
	found := findingsFor(2, 6, 2, 6, 2)
	if len(found) != 1 || found[0].Warning || !strings.Contains(found[0].Cause.String(), "2, 6, 2, 6, 2") {
		t.Errorf("got %+v, want one error that lists the numbers of replicas", found)
	}
}
