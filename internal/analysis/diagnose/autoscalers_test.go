package diagnose

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// A twin's load is steady, so no story can make an autoscaler flap.
func TestFlapping(t *testing.T) {
	hpa := &autoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	state := observe.NewState(time.Now(), slices.Values([]metav1.Object{hpa}))
	judge := func(replicas ...int) []report.Finding {
		var series observe.Series
		for _, n := range replicas {
			series = append(series, observe.Point{Value: n})
		}
		history := &observe.History{Scaled: map[kube.Ref]observe.Series{hpaRef(hpa): series}}
		return (&Case{Before: state, After: state, History: history, Progress: NewProgress(state, Patience{})}).Judge().Findings
	}
	if found := judge(2, 4, 8, 6); len(found) != 0 {
		t.Errorf("an overshoot is no flapping: %+v", found)
	}
	if found := judge(2, 6, 2, 6, 2); len(found) != 1 || found[0].Severity != report.Error || !strings.Contains(found[0].Cause, "2, 6, 2, 6, 2") {
		t.Errorf("got %+v", found)
	}
}
