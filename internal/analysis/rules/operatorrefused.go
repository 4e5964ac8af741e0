package rules

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "operatorrefused",
		Serves:   []evidence.Purpose{evidence.Rehearsal, evidence.Experiment},
		Codes:    []report.Code{report.AccessLost, OperatorFailed},
		Findings: refusedOperators,
	})
}

// refusedOperators finds the operators whose requests the API server has begun to refuse.
// An experiment shows those that are refused once their pod has been replaced.
func refusedOperators(e *evidence.Case) []Finding {
	var findings []Finding
	for _, a := range e.LatestOperators() {
		if e.Purpose == evidence.Experiment && len(forbiddenTo(e, a.Workload)) > 0 {
			continue // the timeline has shown it
		}
		if forbidden := kube.Filter(a.Refusals, lacksRight); len(forbidden) > 0 {
			findings = append(findings, forbiddenOperator(e, a, forbidden))
		}
		others := kube.Filter(a.Refusals, func(r operators.Refusal) bool {
			return !lacksRight(r) && !operators.IsBookkeeping(r.Resource)
		})
		if len(others) > 0 && e.Purpose == evidence.Rehearsal {
			findings = append(findings, refusedWrite(e, a, others[0]))
		}
	}
	return findings
}

func lacksRight(r operators.Refusal) bool {
	return r.Code == http.StatusUnauthorized || r.Code == http.StatusForbidden && upstream.NotPermitted.In(r.Message)
}

// forbiddenTo returns the requests in the timeline for which a workload's real program has lacked the right.
func forbiddenTo(e *evidence.Case, workload kube.Ref) []operators.Refusal {
	for _, a := range e.Operators {
		if a.Workload == workload {
			return kube.Filter(a.Refusals, lacksRight)
		}
	}
	return nil
}

// stopsWork reports whether an operator cannot do without a request. It can do without its events. It may also read
// something only to see whether it is there, unless it has been allowed to before.
func stopsWork(r operators.Refusal) bool {
	return r.Resource.Resource != "events" && (r.Verb != "get" || r.WasAllowed)
}

func forbiddenOperator(e *evidence.Case, a operators.Activity, forbidden []operators.Refusal) Finding {
	first := forbidden[max(0, slices.IndexFunc(forbidden, stopsWork))]
	action := fmt.Sprintf("%s %s", first.Verb, first.Resource)
	f := Finding{
		Code:    report.AccessLost,
		Warning: !stopsWork(first),
		Object:  a.Workload,
		Summary: fmt.Sprintf("Its program may not %s, and has tried to.", action),
		Cause: cause.Cause{
			Chain: cause.Chain(a.Workload), Reason: http.StatusText(first.Code), Message: first.Message,
			Remedy: cause.Advise(fmt.Sprintf("Allow its ServiceAccount to %s.", action)),
		},
		Fallback: true, // the rule accesslost also knows which binding or role is to blame
	}
	if e.Purpose == evidence.Experiment {
		f.At = e.After.At
		f.Evidence = []string{"Found by replacing one of its pods in the twin, after the timeline was closed"}
	}
	return f.unknownBecause(e, mayBeGivenUnseen(e, first.Namespace))
}

// refusedWrite is for a write that is invalid, or that admission denies.
func refusedWrite(e *evidence.Case, a operators.Activity, refusal operators.Refusal) Finding {
	f := Finding{
		Code:    OperatorFailed,
		Object:  a.Workload,
		Summary: fmt.Sprintf("The API server refuses its request to %s %s.", refusal.Verb, refusal.Resource),
		Cause: cause.Cause{
			Chain:   cause.Chain(a.Workload),
			Message: upstream.WithoutLongValues(refusal.Message),
			Remedy:  cause.RefusalRemedy(refusal.Message),
		},
	}
	for _, item := range NewRealOperators(e).resourcesOf(a) {
		f.RedundantWith = append(f.RedundantWith, Key{OperatorFailed, item.Ref})
	}
	return f
}
