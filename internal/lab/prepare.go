package lab

import (
	"context"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/recording"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/twin"
)

// The code of this file runs in the twin's process, on the twin's clock.

const (
	// timelineLimit is how many moments a warp's report has at most.
	timelineLimit = 60
	// historyPeriod is how often the observer's history is dropped. Only a warp has a use for it.
	historyPeriod = 10 * time.Minute
)

// routineEvents has the reasons of the events that every healthy pod has. A warp's timeline shows the readiness of the
// pod's workload in their place.
var routineEvents = []string{
	"Scheduled", "Pulling", "Pulled", "Created", "Started", "SuccessfulCreate", "SuccessfulDelete",
}

// Prepare returns what readies a twin to be a lab. settle applies the source's manifests, lets the cluster come to
// rest, and returns the observer that has watched it do so.
func Prepare(settle func(context.Context, twin.Cluster) (*observe.Observer, error)) twin.PrepareLab {
	return func(ctx context.Context, cluster twin.Cluster) (twin.WarpReporter, error) {
		observer, err := settle(ctx, cluster)
		if err != nil {
			return nil, err
		}
		w := &warpWatcher{observer: observer, historyInUse: make(chan struct{}, 1)}
		go w.dropHistoryRegularly()
		return w.report, nil
	}
}

// warpWatcher tells what happened during a warp.
type warpWatcher struct {
	observer *observe.Observer
	// historyInUse is full while someone relies on the observer's history. It is no mutex, since its holder sleeps.
	historyInUse chan struct{}
}

// dropHistoryRegularly keeps the observer's history from growing without end. It never returns.
func (w *warpWatcher) dropHistoryRegularly() {
	for {
		time.Sleep(historyPeriod)
		w.historyInUse <- struct{}{}
		w.observer.Mark()
		<-w.historyInUse
	}
}

// report is a twin.WarpReporter.
func (w *warpWatcher) report(ctx context.Context, warp func() error) (twin.Warp, error) {
	w.historyInUse <- struct{}{}
	defer func() { <-w.historyInUse }()
	before := w.observer.Mark()
	if err := warp(); err != nil {
		return twin.Warp{}, err
	}
	after, history := w.observer.Now()
	result := summarizeWarp(before, after, history)
	items, _ := w.observer.Inventory(ctx) // without it only deletions that are stuck go untold
	health := evidence.OfHealth(after, items)
	recording.Save(health)
	result.Problems = append([]report.Finding{}, analysis.Judge(health).Findings...)
	return result, nil
}

// summarizeWarp returns all of a warp's report but its Problems.
func summarizeWarp(before, after *observe.State, history *observe.History) twin.Warp {
	history.Events = kube.Filter(history.Events, func(e observe.Event) bool {
		return !slices.Contains(routineEvents, e.Reason)
	})
	result := twin.Warp{
		Played:   report.Duration(after.At.Sub(before.At)),
		Clock:    after.At.Truncate(time.Second),
		Timeline: append([]report.Moment{}, history.Timeline(timelineLimit)...),
	}
	for _, endedPods := range history.Ended {
		for _, pod := range endedPods {
			if pod.Gone {
				result.GonePods++
			}
		}
	}
	for _, restarts := range history.Restarts {
		result.Restarts += len(restarts)
	}
	result.NewPods = len(after.Pods) - len(before.Pods) + result.GonePods
	return result
}
