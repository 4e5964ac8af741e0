package rules

import (
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "autoscalerunknown",
		Serves:   onlyWhy,
		Codes:    []report.Code{report.AutoscalerBroken},
		Findings: autoscalersShowingUnknown,
	})
}

var metricsAPI = kube.KindAPIService.Named("", "v1beta1.metrics.k8s.io")

// autoscalersShowingUnknown explains each HorizontalPodAutoscaler for which kubectl shows <unknown>, however briefly.
func autoscalersShowingUnknown(e *evidence.Case) []Finding {
	var findings []Finding
	for _, hpa := range e.After.HPAs {
		if observe.HPAFault(hpa).Reason != "" || len(hpa.Status.Conditions) == 0 {
			findings = append(findings, showsUnknown(e.After, hpa))
		}
	}
	return findings
}

func showsUnknown(s *observe.State, hpa *autoscalingv2.HorizontalPodAutoscaler) Finding {
	f, fault := brokenAutoscaler(hpa), observe.HPAFault(hpa)
	f.Through = []kube.Ref{kube.ScaleTarget(hpa)}
	api := observe.Find(s.APIServices, "", metricsAPI.Name)
	needsMetricsAPI := upstream.ResourceMetric.In(fault.Reason)
	switch {
	case needsMetricsAPI && api == nil:
		f.Summary = "It shows <unknown> and never scales, because the cluster has no metrics API."
		f.Evidence = missingRequests(s, hpa)
		f.Cause.Remedy = cause.Advise("Install metrics-server.")
		f.Root = cause.Root{Object: metricsAPI}
	case needsMetricsAPI && isAPIDown(api):
		f.Summary = "It shows <unknown> and never scales, because the metrics API is down."
		f.Effect = &Effect{Of: []kube.Ref{metricsAPI}, Otherwise: new(f)}
	case upstream.MissingRequest.In(fault.Message):
		f.Summary = "It shows <unknown> and never scales, because a container has no request to divide its usage by."
	case needsMetricsAPI || fault.Reason == "":
		otherwise := f
		if !progress.IsAutoscalerBroken(hpa, s.At) {
			otherwise = asWarmingUp(f)
		}
		f.Effect = &Effect{Of: []kube.Ref{kube.ScaleTarget(hpa)}, Otherwise: &otherwise}
	}
	return f
}

func asWarmingUp(f Finding) Finding {
	f.Warning = true
	f.Summary = "It shows <unknown> while it is warming up: new pods have no metrics yet."
	warmUp := report.Duration(progress.AutoscalerWarmUp)
	f.Cause.Remedy = cause.Advise(fmt.Sprintf("Wait. This clears by itself within %s.", warmUp))
	return f
}

// missingRequests names what would still keep an autoscaler from working once it had metrics.
func missingRequests(s *observe.State, hpa *autoscalingv2.HorizontalPodAutoscaler) []string {
	w := s.Workload(kube.ScaleTarget(hpa))
	if w == nil || len(w.Pods) == 0 {
		return nil
	}
	var lines []string
	for _, missing := range kube.MissingRequests(&w.Pods[0].Spec, hpa) {
		lines = append(lines, fmt.Sprintf("Container %s also has no request for %s, "+
			"which utilisation is measured against", missing.Container, missing.Resource))
	}
	return lines
}
