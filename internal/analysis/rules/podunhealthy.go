package rules

import (
	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "podunhealthy",
		Serves:   onlyWhy,
		Codes:    []report.Code{report.RolloutStuck, report.CrashLoop, report.JobFailed},
		Findings: unhealthyPods,
	})
}

// unhealthyPods explains the pods that no workload speaks for: one pod of each custom controller,
// and a workload's pod that was asked about by name.
func unhealthyPods(e *evidence.Case) []Finding {
	var findings []Finding
	s, explained := e.After, map[kube.Ref]bool{}
	for _, pod := range s.Pods {
		owner := s.WorkloadOf(pod)
		if s.Workload(owner) != nil || explained[owner] || podutil.IsPodTerminal(pod) {
			continue
		}
		if f, found := faultOfPod(s, pod, owner); found {
			explained[owner] = true
			findings = append(findings, f)
		}
	}
	asked := observe.Find(s.Pods, e.Target.Namespace, e.Target.Name)
	if asked != nil && e.Target.Is(kube.KindPod) && s.Workload(e.Target) == nil {
		if f, found := faultOfPod(s, asked, e.Target); found {
			findings = append(findings, f)
		}
	}
	return findings
}

// faultOfPod files what is wrong with pod under object.
func faultOfPod(s *observe.State, pod *corev1.Pod, object kube.Ref) (Finding, bool) {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded {
		return Finding{}, false
	}
	c := cause.OfPod(s, pod)
	f := Finding{Code: report.RolloutStuck, Object: object, Summary: "Pod " + pod.Name + " is not ready.", Cause: c}
	switch {
	case observe.RejectedByKubelet(pod):
		f.Summary = "Its node has rejected it."
	case pod.Status.Phase == corev1.PodFailed:
		f.Code, f.Summary = report.JobFailed, "It has failed."
	case c.Exits:
		f.Code, f.Summary = report.CrashLoop, "Its containers keep being restarted."
	}
	return f.traced(s), !c.Transient || c.ProbeHasFailed(s.At)
}
