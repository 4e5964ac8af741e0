package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/report"
)

const (
	// longestWarp is more than anyone will wait for, and keeps the clock in range.
	longestWarp   = 365 * 24 * time.Hour
	timelineLimit = 60
)

// routine has the events that every healthy pod has. The timeline shows its workload's readiness in their place.
var routine = []string{"Scheduled", "Pulling", "Pulled", "Created", "Started", "SuccessfulCreate", "SuccessfulDelete"}

// Warp is what happened while a lab's clock ran ahead.
type Warp struct {
	Played report.Duration `json:"played"`
	Clock  time.Time       `json:"clock"`
	// The pods that are new, those that have gone, and the restarts of their containers.
	NewPods  int             `json:"newPods"`
	GonePods int             `json:"gonePods"`
	Restarts int             `json:"restarts"`
	Timeline []report.Moment `json:"timeline"`
	// Problems is what is wrong at the end.
	Problems []report.Finding `json:"problems"`
}

// warpNews is a line of the answer to a warp. The last has the Result.
type warpNews struct {
	Played time.Duration
	Result *Warp
}

// ParseWarp takes a length of time.
func ParseWarp(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 || d > longestWarp {
		return 0, fmt.Errorf("a warp goes forward by a time such as 90s, 10m or 2h, up to a year, not %q", text)
	}
	return d, nil
}

func (h *resident) serveWarp(w http.ResponseWriter, r *http.Request) {
	length, err := ParseWarp(r.FormValue("by"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if !h.hasOwnClock(w) {
		return
	}
	// A second warp follows the first, so that each has a history of its own.
	select {
	case h.marking <- struct{}{}:
		defer func() { <-h.marking }()
	case <-r.Context().Done():
		return
	}
	before, news := h.observer.Mark(), json.NewEncoder(w)
	if h.clock.Warp(r.Context(), before.At.Add(length), func() {
		_ = cmp.Or(news.Encode(warpNews{Played: time.Since(before.At)}), http.NewResponseController(w).Flush()) // a client that has gone ends the warp
	}) != nil {
		return
	}
	_ = news.Encode(warpNews{Result: h.since(r.Context(), before)}) // it fails only if the client has gone
}

func (h *resident) since(ctx context.Context, before *observe.State) *Warp {
	after, history := h.observer.Now()
	history.Events = slices.DeleteFunc(slices.Clone(history.Events), func(e observe.Event) bool { return slices.Contains(routine, e.Reason) })
	items, _ := h.observer.Inventory(ctx) // without it only deletions that are stuck go untold
	result := &Warp{
		Played: report.Duration(after.At.Sub(before.At)), Clock: after.At.Truncate(time.Second),
		Timeline: append([]report.Moment{}, history.Timeline(timelineLimit)...), Problems: append([]report.Finding{}, diagnose.Standing(after, items)...),
	}
	for _, ended := range history.Ended {
		for _, e := range ended {
			if e.Gone {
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
