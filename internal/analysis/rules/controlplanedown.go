package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "controlplanedown",
		Serves:   anyChange,
		Codes:    []report.Code{report.Outage},
		Findings: controlPlaneOutages,
	})
}

// controlPlaneOutages finds the nodes that the change powers off or reboots, and that the API server or etcd cannot
// do without. This is counted and not observed, since a twin's own control plane runs on regardless.
func controlPlaneOutages(e *evidence.Case) []Finding {
	if !e.Change.TookDownNodes() {
		return nil
	}
	var findings []Finding
	for _, component := range []string{kube.APIServer, kube.Etcd} {
		if f, lost := lostQuorum(e, component); lost {
			findings = append(findings, f)
		}
	}
	return findings
}

func lostQuorum(e *evidence.Case, component string) (Finding, bool) {
	poweredOff := func(pod *corev1.Pod) bool { return e.Change.PoweredOff(pod.Spec.NodeName) }
	members := kube.Filter(e.Before.Pods, func(pod *corev1.Pod) bool {
		return kube.ControlPlaneComponent(pod) == component
	})
	stopped := kube.Filter(members, func(pod *corev1.Pod) bool {
		return poweredOff(pod) || e.Change.Rebooted(pod.Spec.NodeName)
	})
	if len(stopped) == 0 {
		return Finding{}, false
	}
	node := kube.KindNode.Named("", stopped[0].Spec.NodeName)
	f := Finding{Code: report.Outage, Object: node}
	left := len(members) - len(stopped)
	if slices.ContainsFunc(stopped, poweredOff) {
		f.Summary = "The Kubernetes API goes down with it, so nothing is scheduled, replaced or rerouted."
		f.Evidence = []string{"The twin's own control plane runs on, so whatever else recovers here would not"}
	} else {
		left = len(members) - 1 // nodes are rebooted in turn
		f.Warning = true
		f.Summary = "The Kubernetes API is down while it reboots."
	}
	needed := kube.Quorum(component, len(members))
	f.Cause = cause.Cause{
		Chain:   []cause.Link{{Object: node}, cause.PodLink(stopped[0])},
		Message: fmt.Sprintf("%d of %d %s pods are left, and it needs %d", left, len(members), component, needed),
		Remedy:  cause.Advise("Run the control plane on three nodes, in three zones."),
	}
	return f, left < needed
}
