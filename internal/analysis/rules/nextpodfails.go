package rules

import (
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:       "nextpodfails",
		Serves:     onlyExperiment,
		Codes:      []report.Code{report.Latent},
		Findings:   failingNextPods,
		BlindSpots: untriedNextPods,
		Merge:      mergeAsEvidence("The next pod of %s fails for the same reason"),
	})
}

// failingNextPods finds the healthy workloads whose pod could not be replaced, and the CronJobs whose run failed.
func failingNextPods(e *evidence.Case) []Finding {
	var findings []Finding
	for round, trial := range e.NextPods.Trials {
		for _, tried := range trial.Tried {
			w := trial.After.Workload(tried)
			if w == nil || w.Failure == "" && !trial.Progress.Workloads[tried].Status.Failing() {
				continue
			}
			c := causeAtEnd(&trial.Observation, w)
			what := "its next pod will fail: at the next eviction, rollout or scale-up"
			how := "replacing one of its pods"
			if w.Task {
				what, how = "its next run will fail", "starting one of its Jobs"
			}
			if w.Task && c.Transient {
				continue // it has started, and takes its time
			}
			findings = append(findings, Finding{
				Code:     report.Latent,
				At:       e.After.At,
				Object:   graph.TopOwner(w),
				Summary:  "All looks well now, but " + what + ".",
				Evidence: []string{"Found by " + how + " in the twin, after the timeline was closed"},
				Cause:    c,
				Group:    Group{Round: round, Root: c.Root()},
			}.preventable())
		}
	}
	return findings
}

// untriedNextPods notes the next pods that were too many to try, or whose scripts could not be played to their end.
func untriedNextPods(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	if next := e.NextPods; next.Reached > next.Limit {
		const summary = "The next pod was tried for %d of the %d workloads that the change could reach."
		spots = append(spots, BlindSpot{Summary: fmt.Sprintf(summary, next.Limit, next.Reached)})
	}
	for _, trial := range e.NextPods.Trials {
		for _, spot := range scriptsOutOfMemory(&trial.Observation) {
			if slices.Contains(trial.Tried, spot.Object) {
				spots = append(spots, spot)
			}
		}
	}
	return spots
}
