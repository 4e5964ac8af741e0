package rules

import (
	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "nodedown",
		Serves:   anyTrouble,
		Codes:    []report.Code{report.Outage},
		Findings: nodesDown,
	})
}

// nodesDown finds the nodes that are not ready. After a change, it finds those that were, and were meant to stay so.
func nodesDown(e *evidence.Case) []Finding {
	var findings []Finding
	for _, node := range e.After.Nodes {
		if observe.IsNodeReady(node) || e.Change.TookDown(node.Name) {
			continue
		}
		if e.Before != nil && !observe.IsNodeReady(e.Before.Node(node.Name)) {
			continue
		}
		findings = append(findings, Finding{
			Code:    report.Outage,
			At:      observe.ReadyCondition(node).LastTransitionTime.Time,
			Object:  kube.KindNode.Of(node),
			Summary: "It is not ready.",
			Cause:   cause.OfNode(node),
		})
	}
	return findings
}
