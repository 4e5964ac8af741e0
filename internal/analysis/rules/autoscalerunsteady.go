package rules

import (
	"fmt"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:     "autoscalerunsteady",
		Serves:   anyChange,
		Codes:    []report.Code{report.AutoscalerBroken},
		Findings: unsteadyAutoscalers,
	})
}

// unsteadyAutoscalers finds the working HorizontalPodAutoscalers that flap, and warns of those that hit their maximum.
func unsteadyAutoscalers(e *evidence.Case) []Finding {
	var findings []Finding
	for _, hpa := range e.After.HPAs {
		if observe.HPAFault(hpa).Reason != "" {
			continue
		}
		f := Finding{Code: report.AutoscalerBroken, Object: kube.KindHorizontalPodAutoscaler.Of(hpa)}
		f.Cause.Chain = cause.Chain(f.Object, kube.ScaleTarget(hpa))
		wanted := e.History.Scaled[f.Object]
		if len(wanted) > 0 {
			f.At = wanted[len(wanted)-1].At
		}
		if wanted.Reversals() >= progress.FlapReversals {
			findings = append(findings, asFlapping(f, wanted))
		} else if isPinned(hpa) && !isPinned(autoscalerBefore(e, hpa)) {
			findings = append(findings, asPinned(f, hpa))
		}
	}
	return findings
}

func asFlapping(f Finding, wanted observe.Series) Finding {
	counts := textfmt.Each(wanted, func(point observe.Point) string { return strconv.Itoa(point.Value) })
	f.Summary = "It flaps between scaling up and scaling down."
	f.Cause.Message = "it asked for " + textfmt.Some(counts, 10)
	f.Cause.Remedy = cause.Advise(
		"Lengthen behavior.scaleDown.stabilizationWindowSeconds, which keeps spare pods for longer.")
	return f
}

func asPinned(f Finding, hpa *autoscalingv2.HorizontalPodAutoscaler) Finding {
	limited := observe.HPACondition(hpa, autoscalingv2.ScalingLimited)
	f.Warning = true
	f.Summary = fmt.Sprintf("It is pinned at its maximum of %d replicas, and wants more.", hpa.Spec.MaxReplicas)
	f.Cause.Reason, f.Cause.Message = limited.Reason, limited.Message
	f.Cause.Remedy = cause.Advise("Raise maxReplicas, or the request if it is below what an idle pod uses.")
	return f
}

// isPinned reports whether an autoscaler that has a range wants more than its maximum. hpa may be nil.
func isPinned(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	if hpa == nil || hpa.Spec.MaxReplicas <= ptr.Deref(hpa.Spec.MinReplicas, 1) {
		return false
	}
	wantsMore := observe.HPACondition(hpa, autoscalingv2.ScalingLimited).Reason == upstream.ReasonTooManyReplicas
	return wantsMore && hpa.Status.DesiredReplicas == hpa.Spec.MaxReplicas
}
