package diagnose

import (
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Latent judges a trial in which pods were really replaced after c's timeline
// was closed. Trial's Before is the state in which the pods were deleted, and
// tried has their workloads, and the Jobs that were started for CronJobs.
func (c *Case) Latent(trial *Case, tried []kube.Ref) Result {
	// The trial shows the failure. The change itself says what may excuse it.
	j, original := &judge{Case: trial}, &judge{Case: c}

	byRoot := map[string]int{}
	for _, object := range tried {
		w := trial.After.Workload(object)
		if w == nil || w.Failure == "" && slices.Contains([]fate{settled, moving}, j.fateOf(w)) {
			continue
		}
		why := j.whyOf(w)
		if why.transient && w.Task { // it started, and takes its time
			continue
		}
		root := why.root()
		if i, ok := byRoot[root]; ok {
			original.Findings[i].Evidence = append(original.Findings[i].Evidence, fmt.Sprintf("The next pod of %s fails for the same reason", subject(w)))
			continue
		}
		filed := len(original.Findings)
		summary, how := "its next pod will fail: at the next eviction, rollout or scale-up", "replacing one of its pods"
		if w.Task {
			summary, how = "its next run will fail", "starting one of its Jobs"
		}
		original.addBecause(report.Finding{
			Code: report.Latent, At: original.since(c.After.At), Object: subject(w), Summary: "All looks well now, but " + summary + ".",
			Evidence: []string{"Found by " + how + " in the twin, after the timeline was closed"},
		}, why)
		if len(original.Findings) > filed {
			byRoot[root] = filed
		}
	}
	for _, pod := range trial.Limits.Outgrown {
		if workload := trial.After.WorkloadOf(pod); slices.Contains(tried, workload) {
			original.blind(outgrownSpot(workload))
		}
	}
	return original.Result
}
