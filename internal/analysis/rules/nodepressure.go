package rules

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "nodepressure",
		Serves:   onlyWhy,
		Codes:    []report.Code{report.CapacityLoss},
		Findings: nodesUnderPressure,
	})
}

var commandsForPressure = map[corev1.NodeConditionType]string{
	corev1.NodeDiskPressure:   "df, and then du",
	corev1.NodeMemoryPressure: "free, and then ps",
	corev1.NodePIDPressure:    "ps",
}

// nodesUnderPressure finds the ready nodes that are short of memory, disk or process IDs.
func nodesUnderPressure(e *evidence.Case) []Finding {
	var findings []Finding
	for _, node := range e.After.Nodes {
		pressure, found := observe.Pressure(node)
		if !found || !observe.IsNodeReady(node) {
			continue
		}
		ref := kube.KindNode.Of(node)
		advice := fmt.Sprintf("On %s, find what uses it up: %s. The condition outlasts its cause by five minutes.",
			node.Name, commandsForPressure[pressure.Type])
		findings = append(findings, Finding{
			Code:    report.CapacityLoss,
			Object:  ref,
			Summary: fmt.Sprintf("It has %s, so it evicts pods and rejects new ones.", pressure.Type),
			Cause: cause.Cause{
				Chain:   cause.Chain(ref),
				Reason:  pressure.Reason,
				Message: pressure.Message,
				Remedy:  cause.Advise(advice),
			},
		})
	}
	return findings
}
