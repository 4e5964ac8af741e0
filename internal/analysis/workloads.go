package analysis

import (
	"cmp"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/report"
)

// Workloads returns the readiness of every workload that a change wrote or disturbed, the worst off first.
func Workloads(e *evidence.Evidence) []report.Workload {
	var rows []report.Workload
	for _, last := range e.Progress.EverSeen(e.After) {
		if row, shown := readinessRow(e, last); shown {
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b report.Workload) int {
		return cmp.Or(
			cmp.Compare(a.ReadyAfter-a.Desired, b.ReadyAfter-b.Desired),
			cmp.Compare(a.ReadyLowest-a.ReadyBefore, b.ReadyLowest-b.ReadyBefore),
		)
	})
	return rows
}

// readinessRow returns the row of a workload, given as it was last seen, and reports whether it is worth showing.
func readinessRow(e *evidence.Evidence, last *observe.Workload) (report.Workload, bool) {
	object := last.Object
	old, now, ready := e.Before.Workload(object), e.After.Workload(object), e.History.Ready[object]
	if now == nil && last.Task && last.RolledOut && (old == nil || !e.Change.Did(report.Deleted, object)) {
		now = last // it finished, and was cleaned up
	}
	untouched := len(ready) < 2 && !e.Change.Wrote(object) && (old == nil) == (now == nil)
	if untouched || e.Progress.Workloads[object].Background {
		return report.Workload{}, false
	}
	if old != nil && now != nil && progress.IsCrashing(old, e.Before.At) && !now.ChangedSince(old) {
		return report.Workload{}, false // it goes up and down by itself
	}
	row := report.Workload{
		Object:      object,
		ReadyBefore: readyPods(old),
		ReadyLowest: ready.Lowest(),
		ReadyAfter:  readyPods(now),
	}
	if now != nil {
		row.Desired = now.Desired
	}
	if last.Task {
		row.ReadyLowest = min(row.ReadyBefore, row.ReadyAfter)
	}
	return row, true
}

// readyPods counts the pods of a task that have succeeded, and the ready pods of any other workload. w may be nil.
func readyPods(w *observe.Workload) int {
	switch {
	case w == nil:
		return 0
	case w.Task:
		return w.Available
	}
	return w.Ready
}
