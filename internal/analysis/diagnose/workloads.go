package diagnose

import (
	"cmp"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/report"
)

// Workloads returns the readiness of every workload that was written or stirred, the worst off first.
func (c *Case) Workloads() []report.Workload {
	var rows []report.Workload
	for _, last := range c.Progress.everSeen() {
		object, series := last.Object, c.History.Ready[last.Object]
		old, now := c.Before.Workload(object), c.After.Workload(object)
		if now == nil && last.Task && last.RolledOut && (old == nil || !c.Change.Did(report.Deleted, object)) {
			now = last
		}
		if len(series) < 2 && !c.Change.Wrote(object) && (old == nil) == (now == nil) || c.Progress.isBackground(c.After, last) {
			continue
		}
		if old != nil && now != nil && crashing(c.Before.At, old) && !changed(old, now) {
			continue // it goes up and down by itself
		}
		row := report.Workload{Object: object, ReadyBefore: readiness(old), ReadyLowest: series.Lowest(), ReadyAfter: readiness(now)}
		if now != nil {
			row.Desired = now.Desired
		}
		if last.Task {
			row.ReadyLowest = min(row.ReadyBefore, row.ReadyAfter)
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b report.Workload) int {
		return cmp.Or(cmp.Compare(a.ReadyAfter-a.Desired, b.ReadyAfter-b.Desired), cmp.Compare(a.ReadyLowest-a.ReadyBefore, b.ReadyLowest-b.ReadyBefore))
	})
	return rows
}

func readiness(w *observe.Workload) int {
	switch {
	case w == nil:
		return 0
	case w.Task:
		return w.Available
	}
	return w.Ready
}
