package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/observe"
	"github.com/kubedry/kubedry/internal/report"
)

// Standing returns what is wrong in one state, with no change to compare.
func Standing(s *observe.State, items []observe.Item) []report.Finding {
	findings := slices.Concat(nodesDown(s), stuckDeletions(s, items))
	for _, w := range s.Workloads {
		if f, ok := standingFault(s, w); ok && !slices.ContainsFunc(findings, func(other report.Finding) bool { return other.Object == f.Object }) {
			findings = append(findings, f)
		}
	}
	for _, hpa := range s.Autoscalers {
		if f, broken := brokenAutoscaler(s, hpa); broken && metricsAdapter(s, hpaFault(hpa).Reason) == "" {
			findings = append(findings, f)
		}
	}
	Sort(findings)
	return findings
}

func standingFault(s *observe.State, w *observe.Workload) (report.Finding, bool) {
	loops := crashing(s.At, w)
	if w.RolledOut && w.Failure == "" && !loops {
		return report.Finding{}, false
	}
	why := explainWorkload(s, w)
	f := report.Finding{Code: report.RolloutStuck, Severity: report.Error, Object: subject(w), Summary: fmt.Sprintf("%d of its %s ready.", w.Ready, report.Count(w.Desired, "pod"))}
	switch {
	case w.Failure != "":
		f.Code, f.Summary = report.JobFailed, "It failed: "+w.Failure+"."
	case why.transient:
		return f, false
	case w.Task:
		f.Code, f.Summary = report.JobFailed, "It does not complete."
	case loops:
		f.Code, f.Summary = report.CrashLoop, "Its containers keep being restarted."
	case len(slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool { return !observe.TurnedAway(pod) })) >= slowStormSize:
		f.Code, f.Summary = report.PodStorm, "Its pods are rejected and replaced without end."
	}
	return why.explain(f), true
}
