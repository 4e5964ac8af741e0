package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// programOutcome judges a program by its exit status. It may well get over refusals.
func (j *judge) programOutcome() {
	self := kube.Ref{Kind: "Command", Name: j.Change.Intent().Command}
	blocked := j.blockedEvictions()
	if j.Change.Running && !j.CutOff && !blocked {
		j.blind(report.BlindSpot{Object: self, Decisive: true,
			Summary: "It was stopped, since it was still waiting when the cluster had come to rest. What it would have done next was not seen."})
	}
	failure := j.Change.Failure
	if failure == "" || j.unreadReleases() != "" {
		return
	}
	why := cause{message: failure, fix: refusalFix(failure)}
	excuse := j.unreadType(failure)
	for _, q := range j.finalRefusals() {
		if q.Subresource != "eviction" && strings.Contains(failure, q.Refusal.Message) {
			why.evidence, excuse = append(why.evidence, fmt.Sprintf("The API server refuses %s: %s", q.Object, q.Refusal.Message)), cmp.Or(excuse, j.unreadRefusal(q))
		}
	}
	j.addExcused(report.Finding{Code: report.Rejected, At: j.since(j.Change.Ended), Object: self, Summary: "The program fails." + j.partly()}, why, excuse)
}

// blockedEvictions judges the nodes whose pods a program tried to evict until it ended, and reports whether there are any.
func (j *judge) blockedEvictions() bool {
	blockers := map[string][]change.Blocker{}
	for _, q := range j.finalRefusals() {
		if pod := observe.Find(j.After.Pods, q.Object.Namespace, q.Object.Name); q.Subresource == "eviction" && pod != nil && !j.CutOff {
			blockers[pod.Spec.NodeName] = append(blockers[pod.Spec.NodeName], change.Blocker{Pod: q.Object, Message: q.Refusal.Message})
		}
	}
	for _, node := range slices.Sorted(maps.Keys(blockers)) {
		j.Result = j.With(j.Drain(j.After, node, blockers[node]))
	}
	return len(blockers) > 0
}
