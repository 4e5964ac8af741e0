package analysis

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/rules"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/report"
)

// weighOperators is a pass over the findings about what belongs to an operator whose real program has run.
// They get its errors as evidence. If it needs what a twin does not have, their outcome is unknown.
func weighOperators(c *evidence.Case, findings []finding) {
	ran := rules.NewRealOperators(c)
	for _, a := range c.LatestOperators() {
		obstacle := ran.Obstacle(a)
		for i := range findings {
			f := &findings[i]
			isOwn := func(object kube.Ref) bool { return ran.Concerns(a, object) }
			if !isOwn(f.Object) && !slices.ContainsFunc(f.Cause.Path(), isOwn) {
				continue
			}
			f.Evidence = slices.Concat(f.Evidence, operatorEvidence(a, *f))
			// The API server has refused a request by itself, and the operator's own pods are the kubelets' work.
			isOperatorsDoing := f.Code != report.Rejected && f.Object != a.Workload || f.Code == rules.OperatorFailed
			if !obstacle.IsZero() && isOperatorsDoing && !f.Warning && f.unknownBecause == "" {
				f.Preventable = &rules.Preventable{Preface: f.Summary}
				f.unknownBecause = "Its operator, " + a.Workload.String() + ", could not do its work in the twin."
			}
		}
	}
}

// operatorEvidence returns what an operator has been refused, if a finding is about that, and what it has logged.
func operatorEvidence(a operators.Activity, f finding) []string {
	var lines []string
	if f.Code == report.AccessLost && len(a.Refusals) > 0 && a.Refusals[0].Message != f.Cause.Message {
		lines = append(lines, "The API server has answered it: "+a.Refusals[0].Message)
	}
	return append(lines, logEvidence(a)...)
}

// logEvidence quotes what an operator has logged since the change: why it crashed, or else its last errors.
func logEvidence(a operators.Activity) []string {
	lines := a.LastWords
	if len(lines) == 0 {
		lines = a.Errors
	}
	var quoted []string
	for _, line := range slices.Backward(lines) {
		quoted = append(quoted, fmt.Sprintf("%s logs: %s", a.Workload.Name, line))
	}
	return quoted
}

// Operators describes the operators whose real programs have run in a rehearsal.
func Operators(e *evidence.Evidence) []report.Operator {
	c := evidence.NewCase(e)
	ran := rules.NewRealOperators(c)
	var all []report.Operator
	for _, a := range e.Operators {
		all = append(all, report.Operator{
			Object: a.Workload, Images: a.Images, Program: a.Program, Wait: report.Duration(a.Wait),
			Problem: ran.Obstacle(a).Reason, Stopped: podsStoppedBy(c, a.Workload), Errors: a.Errors,
		})
	}
	return all
}

// podsStoppedBy counts, by workload, the pods that went after an operator had written them or their workload.
func podsStoppedBy(c *evidence.Case, operator kube.Ref) []report.StoppedPods {
	written := sets.New[kube.Ref]()
	for _, q := range kube.Filter(c.Change.Requests(), func(q change.Request) bool { return q.By == operator }) {
		written.Insert(q.Object)
	}
	counts := map[kube.Ref]int{}
	for _, removed := range c.RemovedPods() {
		if written.HasAny(removed.Workload, kube.KindPod.Of(removed.Pod)) {
			counts[removed.Workload]++
		}
	}
	var stopped []report.StoppedPods
	for _, workload := range slices.SortedFunc(maps.Keys(counts), kube.Ref.Compare) {
		old, now := c.Before.Workload(workload), c.After.Workload(workload)
		isRestart := now != nil && (now.NewTemplateSince(old) || !now.ChangedSince(old))
		stopped = append(stopped, report.StoppedPods{Object: workload, Pods: counts[workload], Restarted: isRestart})
	}
	return stopped
}
