package rules

import (
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/report"
)

// This file has the part of the rule unreachable that names the measures for broken edges.

// measures returns those for the edges that give the group its severity.
func (g brokenGroup) measures() []measure.Measure {
	var measures []measure.Measure
	for _, b := range g.edges {
		if m := b.measure(); m != nil && b.warning == g.edges[0].warning {
			measures = append(measures, m)
		}
	}
	return measures
}

// measure returns nil if no program can mend the edge.
func (b brokenEdge) measure() measure.Measure {
	switch failure := b.failure; {
	case failure.MissingRule != nil:
		return measure.AllowTraffic{Policies: failure.Policies, Rule: *failure.MissingRule, IsNew: b.New}
	case failure.Hop == traffic.NoService && b.Kind == report.Route:
		return measure.ReplaceBackend{Route: b.From, Service: failure.At}
	case failure.Hop == traffic.NoPort:
		return measure.MatchPort{From: b.From, Service: failure.At, Port: failure.MissingPort}
	case failure.Hop == traffic.NoEndpoint:
		return measure.SelectPods{Service: failure.At}
	case failure.Hop == traffic.NotListening && b.Kind == report.Backend:
		return measure.LeaveOut{Service: b.From, Workload: b.To}
	case failure.Hop == traffic.NotListening:
		return measure.CorrectTargetPorts{Service: b.To}
	}
	return nil
}
