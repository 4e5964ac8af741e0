package rules

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:     "trafficdown",
		Serves:   anyChange,
		Codes:    []report.Code{report.Outage},
		Findings: trafficOutages,
	})
}

// trafficOutages finds the network agents and Service proxies that ready nodes have been without for too long.
func trafficOutages(e *evidence.Case) []Finding {
	var findings []Finding
	lost := lostAgents(e)
	for _, agent := range slices.SortedFunc(maps.Keys(lost), kube.Ref.Compare) {
		first := lost[agent][0]
		nodes := sortedNames(lost[agent], func(gap kube.AgentGap) string { return gap.Node })
		effect := "Pod traffic between nodes stops"
		if first.Role == kube.ServiceProxy {
			effect = "Service traffic is no longer kept routed"
		}
		findings = append(findings, Finding{
			Code:   report.Outage,
			At:     first.From.Add(kube.AgentGrace),
			Object: agent,
			Summary: fmt.Sprintf("%s on %s, though nodes stay Ready and pods stay Running.",
				effect, textfmt.Some(nodes, 4)),
			Evidence: []string{fmt.Sprintf(
				"They have had no %s since %s; routes and rules are taken to outlast it by %s",
				first.Role, report.Duration(e.Elapsed(first.From)), report.Duration(kube.AgentGrace))},
			Cause: causeOfAbsence(e, agent),
		}.preventable())
	}
	return findings
}

// lostAgents returns the gaps that broke the traffic of a ready node, by the DaemonSet that should have filled them.
func lostAgents(e *evidence.Case) map[kube.Ref][]kube.AgentGap {
	lost := map[kube.Ref][]kube.AgentGap{}
	for _, gap := range e.History.AgentGaps {
		if gap.Broke(e.After.At) && observe.IsNodeReady(e.After.Node(gap.Node)) {
			agent := e.Before.WorkloadOf(gap.Pod)
			lost[agent] = append(lost[agent], gap)
		}
	}
	return lost
}
