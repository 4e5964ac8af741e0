package rules

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "operatorpods",
		Serves:   onlyRehearsal,
		Codes:    []report.Code{report.RolloutStuck},
		Findings: stuckPodsOfOperators,
	})
}

// stuckPodsOfOperators finds the custom resources with a new pod that cannot start, where an operator that has run
// makes pods by itself. No workload stands for those.
func stuckPodsOfOperators(e *evidence.Case) []Finding {
	var findings []Finding
	for _, a := range e.Operators {
		for _, item := range NewRealOperators(e).resourcesOf(a) {
			if why, isStuck := stuckNewPod(e, item.Ref); isStuck {
				findings = append(findings, Finding{
					Code:    report.RolloutStuck,
					At:      why.Pod.CreationTimestamp.Time,
					Object:  item.Ref,
					Summary: "A pod that its operator has created for it never becomes ready.",
					Cause:   why.From(item.Ref),
				}.preventable())
			}
		}
	}
	return findings
}

// stuckNewPod returns why a new pod of a custom resource does not become ready, if something is known to be wrong.
func stuckNewPod(e *evidence.Case, controller kube.Ref) (cause.Cause, bool) {
	for _, pod := range podsControlledBy(e.After, controller) {
		old := observe.Find(e.Before.Pods, pod.Namespace, pod.Name)
		isNew := old == nil || old.UID != pod.UID
		if !isNew || kube.IsServing(pod) || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		if why := cause.OfPod(e.After, pod); !why.Transient {
			why.Pod = pod
			return why, true
		}
	}
	return cause.Cause{}, false
}
