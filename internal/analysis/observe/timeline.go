package observe

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Timeline returns the history's events and changes of readiness in order: at
// most limit, of which no reason for one kind of object takes more than a tenth.
func (h *History) Timeline(limit int) []report.Moment {
	var moments []report.Moment
	since := func(t time.Time) report.Duration { return report.Duration(t.Sub(h.Start)) }
	for _, workload := range slices.SortedFunc(maps.Keys(h.Ready), kube.Ref.Compare) {
		for _, p := range h.Ready[workload][1:] {
			message := textfmt.Count(p.Value, "pod") + " ready"
			moment := report.Moment{At: since(p.At), Object: workload, Reason: "Ready", Message: message}
			moments = append(moments, moment)
		}
	}
	for _, e := range h.Events {
		about := kube.InvolvedObject(e.InvolvedObject)
		moments = append(moments, report.Moment{At: since(e.At), Object: about, Reason: e.Reason, Message: e.Message})
	}
	slices.SortStableFunc(moments, func(a, b report.Moment) int { return cmp.Compare(a.At, b.At) })
	seen := map[[2]string]int{}
	moments = slices.DeleteFunc(moments, func(m report.Moment) bool {
		key := [2]string{m.Object.Kind, m.Reason}
		seen[key]++
		return seen[key] > limit/10
	})
	return moments[:min(limit, len(moments))]
}
