package rules

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "preempted",
		Serves:   anyChange,
		Codes:    []report.Code{report.Collateral},
		Findings: preemptions,
	})
}

// preemptions finds the workloads whose pods had to make room.
// The scheduler deletes such a pod, and a kubelet fails it.
func preemptions(e *evidence.Case) []Finding {
	var findings []Finding
	reported := map[kube.Ref]bool{}
	consider := func(workload kube.Ref, event observe.PodEvent) {
		w := e.Before.Workload(workload)
		if w == nil || reported[workload] || !wasPreempted(event.Pod) {
			return
		}
		reported[workload] = true
		findings = append(findings, Finding{
			Code:    report.Collateral,
			At:      event.At,
			Object:  graph.TopOwner(w),
			Summary: "Its pods are preempted to make room for pods of a higher priority.",
			Cause:   causeOfPreemption(e.After, w, event.Pod),
		})
	}
	for _, removed := range e.RemovedPods() {
		consider(removed.Workload, removed.PodEvent)
	}
	for _, workload := range slices.SortedFunc(maps.Keys(e.History.Failed), kube.Ref.Compare) {
		for _, event := range e.History.Failed[workload] {
			consider(workload, event)
		}
	}
	return findings
}

func wasPreempted(pod *corev1.Pod) bool {
	_, disruption := podutil.GetPodCondition(&pod.Status, corev1.DisruptionTarget)
	if disruption == nil {
		return false
	}
	return disruption.Reason == corev1.PodReasonPreemptionByScheduler || pod.Status.Reason == upstream.ReasonPreempting
}

func causeOfPreemption(s *observe.State, w *observe.Workload, victim *corev1.Pod) cause.Cause {
	c := cause.OfRemovedPod(w, victim)
	event := s.Warning(victim.UID, cause.WithReason(upstream.ReasonPreempted, upstream.ReasonPreempting))
	if event == nil {
		return c
	}
	c.Evidence = []string{cause.Quote(event)}
	for _, pod := range s.Pods {
		if upstream.NamesPreemptor(event.Message, pod) {
			c.Evidence = append(c.Evidence, fmt.Sprintf("That pod belongs to %s", s.WorkloadOf(pod)))
			c.Related = append(c.Related, s.WorkloadOf(pod))
		}
	}
	return c
}
