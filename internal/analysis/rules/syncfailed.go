package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// SyncFailed is the code for an app that Argo CD, Flux, Helm or kubectl cannot bring to what Git has.
const SyncFailed report.Code = "SyncFailed"

// FailsInBaseToo is why a failure is unknown that the base revision has had too, in the built-in cluster.
const FailsInBaseToo = "Its base revision fails in the same way here, so the twin may lack something that the real " +
	"cluster has. Rehearse against a snapshot of that cluster."

func init() {
	register(Rule{
		Name:     "syncfailed",
		Serves:   onlyRehearsal,
		Codes:    []report.Code{report.Rejected, SyncFailed},
		Findings: failedSyncs,
	})
}

// failedSyncs reports each app that failed: by the objects that the API server refused, if those are the reason.
func failedSyncs(e *evidence.Case) []Finding {
	var findings []Finding
	for _, failed := range e.Change.FailedSyncs {
		isReason := func(q change.Request) bool {
			return slices.Contains(failed.Refused, q.Object) || strings.Contains(failed.Message, q.Refusal.Message)
		}
		var own []Finding
		for _, q := range kube.Filter(finalRefusals(e.Change), isReason) {
			own = append(own, refusedByServer(e, q))
			own[len(own)-1].Summary = fmt.Sprintf("The API server refuses it, so %s fails.", failed.App)
		}
		if len(own) == 0 {
			own = append(own, failedSync(e, failed))
		}
		for _, f := range own {
			if len(failed.HoldsUp) > 0 {
				held := textfmt.Some(textfmt.Each(failed.HoldsUp, kube.Ref.String), 4)
				f.Evidence = append(f.Evidence, "These cannot go on without it: "+held)
			}
			if failed.InBaseToo {
				f.Preventable.UnknownBecause = FailsInBaseToo
			}
			findings = append(findings, f)
		}
	}
	return findings
}

func failedSync(e *evidence.Case, failed change.FailedSync) Finding {
	c := cause.Cause{
		Message: upstream.WithoutLongValues(failed.Message),
		Remedy:  cause.RefusalRemedy(failed.Message),
	}
	preventable := &Preventable{ClientError: failed.Message}
	if len(failed.WaitedFor) > 0 {
		c.Chain = cause.Chain(failed.App, failed.WaitedFor[0])
		c.Remedy = cause.Advise(fmt.Sprintf("Fix %s, which it waits for.", failed.WaitedFor[0]))
		preventable.WaitedFor = kube.Filter(failed.WaitedFor, func(object kube.Ref) bool {
			return e.After.Workload(object) != nil
		})
	}
	code := SyncFailed
	if upstream.NoMatchesForKind.In(failed.Message) { // the client refuses that, as kubectl does
		code = report.Rejected
	}
	return Finding{
		Code:        code,
		Object:      failed.App,
		Summary:     "It does not reach what Git has.",
		Cause:       c,
		Preventable: preventable,
	}
}
