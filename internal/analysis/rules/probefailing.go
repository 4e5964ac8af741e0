package rules

import (
	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:       "probefailing",
		Serves:     onlyWhy,
		Codes:      []report.Code{report.RolloutStuck, report.Outage, report.CapacityLoss},
		Findings:   failingProbes,
		BlindSpots: rolloutsUnderWay,
	})
}

// failingProbes finds the workloads whose pods may only be slow, but have used up the tries of a readiness probe.
// A rehearsal would go on waiting for them. Someone who asks why wants to hear of them now.
func failingProbes(e *evidence.Case) []Finding {
	var findings []Finding
	for _, w := range e.After.Workloads {
		if w.RolledOut {
			continue
		}
		if c := cause.OfWorkload(e.After, w); c.Transient && c.ProbeHasFailed(e.After.At) {
			f := unreadyWorkload(e.After, w, c)
			f.Code = codeOfUnready(w)
			findings = append(findings, f)
		}
	}
	return findings
}

// rolloutsUnderWay notes the workloads that are not as they should be, and have no fault either.
func rolloutsUnderWay(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	for _, w := range e.After.Workloads {
		if w.RolledOut || w.Task {
			continue
		}
		if c := cause.OfWorkload(e.After, w); c.Transient && !c.ProbeHasFailed(e.After.At) {
			const summary = "It is still rolling out, and shows no fault yet."
			spots = append(spots, BlindSpot{Object: w.Object, Summary: summary, Detail: c.String()})
		}
	}
	return spots
}
