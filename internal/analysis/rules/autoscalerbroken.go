package rules

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/progress"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:       "autoscalerbroken",
		Serves:     []evidence.Purpose{evidence.Rehearsal, evidence.Ship, evidence.Health},
		Codes:      []report.Code{report.AutoscalerBroken},
		Findings:   brokenAutoscalers,
		BlindSpots: undecidedAutoscalers,
	})
}

// brokenAutoscalers finds the HorizontalPodAutoscalers that cannot compute a number of replicas.
func brokenAutoscalers(e *evidence.Case) []Finding {
	var findings []Finding
	for _, hpa := range newlyFaultyAutoscalers(e) {
		if !progress.IsAutoscalerBroken(hpa, e.After.At) || metricsAdapter(e.After, hpa) != "" {
			continue
		}
		f, fault, target := brokenAutoscaler(hpa), observe.HPAFault(hpa), kube.ScaleTarget(hpa)
		lacksMetrics := fault.Reason == upstream.ReasonFailedGetResourceMetric
		if e.Before != nil && lacksMetrics && !upstream.MissingRequest.In(fault.Message) {
			if awaitsMetrics(e, target) {
				continue
			}
			for _, code := range leaveNoReadyPods {
				f.RedundantWith = append(f.RedundantWith, Key{Code: code, Object: target})
			}
		}
		if e.Change.AskedToDelete(target) {
			f.Warning = true
			f.Summary = "It is left behind with nothing to scale."
		}
		findings = append(findings, f)
	}
	return findings
}

// leaveNoReadyPods has the troubles of a workload that explain why its autoscaler gets no metrics.
var leaveNoReadyPods = []report.Code{
	report.Rejected, report.PodStorm, report.RolloutStuck, report.CrashLoop, report.Outage, report.CapacityLoss,
}

// undecidedAutoscalers notes those whose metric a twin cannot serve, and those that had no time to warm up.
func undecidedAutoscalers(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	for _, hpa := range newlyFaultyAutoscalers(e) {
		spot := BlindSpot{Object: kube.KindHorizontalPodAutoscaler.Of(hpa)}
		spot.Detail = causeOfAutoscalerFault(hpa).String()
		if adapter := metricsAdapter(e.After, hpa); adapter != "" {
			spot.Summary = fmt.Sprintf("Its metric comes from %s, whose server does not run in the twin.", adapter)
			spot.Decisive = autoscalerBefore(e, hpa) == nil || e.Change.Wrote(spot.Object)
			spots = append(spots, spot)
		} else if e.CutOff && !progress.IsAutoscalerBroken(hpa, e.After.At) {
			spot.Summary = "It was still warming up when the horizon came."
			spot.Decisive = true
			spots = append(spots, spot)
		}
	}
	return spots
}

// newlyFaultyAutoscalers returns those with a fault, less those that had it before and that the change left alone.
func newlyFaultyAutoscalers(e *evidence.Case) []*autoscalingv2.HorizontalPodAutoscaler {
	return kube.Filter(e.After.HPAs, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		reason, old := observe.HPAFault(hpa).Reason, autoscalerBefore(e, hpa)
		if reason == "" {
			return false
		}
		written := e.Change.Wrote(kube.KindHorizontalPodAutoscaler.Of(hpa))
		if old == nil || written || observe.HPAFault(old).Reason != reason {
			return true
		}
		return metricsAdapter(e.After, hpa) != "" && e.Change.Wrote(kube.ScaleTarget(hpa))
	})
}

// autoscalerBefore returns hpa as it was before the change. It is nil if hpa is new, or if there is no change.
func autoscalerBefore(
	e *evidence.Case, hpa *autoscalingv2.HorizontalPodAutoscaler,
) *autoscalingv2.HorizontalPodAutoscaler {
	if e.Before == nil {
		return nil
	}
	return observe.Find(e.Before.HPAs, hpa.Namespace, hpa.Name)
}

func brokenAutoscaler(hpa *autoscalingv2.HorizontalPodAutoscaler) Finding {
	fault := observe.HPAFault(hpa)
	summary := "It cannot compute a number of replicas, so it never scales."
	if fault.Reason == upstream.ReasonAmbiguousSelector {
		summary = "Another autoscaler claims the same pods, so neither scales."
	}
	return Finding{
		Code:    report.AutoscalerBroken,
		At:      fault.LastTransitionTime.Time,
		Object:  kube.KindHorizontalPodAutoscaler.Of(hpa),
		Summary: summary,
		Cause:   causeOfAutoscalerFault(hpa),
	}
}

func causeOfAutoscalerFault(hpa *autoscalingv2.HorizontalPodAutoscaler) cause.Cause {
	fault := observe.HPAFault(hpa)
	advice := "Run an adapter that serves this metric, or scale on CPU or memory."
	var measures []measure.Measure
	switch {
	case upstream.MissingRequest.In(fault.Message):
		advice = "Set that request on every container of the pod, sidecars too: " +
			"utilisation is usage divided by the request. An AverageValue target needs none."
		measures = requestsNeededBy(hpa)
	case fault.Reason == upstream.ReasonAmbiguousSelector:
		advice = "Keep one autoscaler per workload, with all the metrics in it."
	case fault.Reason == upstream.ReasonFailedGetScale:
		advice = "Point scaleTargetRef at a Deployment, StatefulSet or other scalable object that exists, " +
			"or delete the autoscaler."
	case upstream.ResourceMetric.In(fault.Reason):
		advice = "Make sure that metrics-server is running and that the target has ready pods with that container."
	}
	return cause.Cause{
		Chain:   cause.Chain(kube.KindHorizontalPodAutoscaler.Of(hpa), kube.ScaleTarget(hpa)),
		Reason:  fault.Reason,
		Message: fault.Message,
		Remedy:  cause.Advise(advice).By(measures...),
	}
}

// requestsNeededBy returns the measures that set the requests which an autoscaler divides by.
func requestsNeededBy(hpa *autoscalingv2.HorizontalPodAutoscaler) []measure.Measure {
	var measures []measure.Measure
	add := func(name corev1.ResourceName, container string, target autoscalingv2.MetricTarget) {
		if target.Type == autoscalingv2.UtilizationMetricType {
			measures = append(measures, measure.SetRequests{
				Workload: kube.ScaleTarget(hpa), Resources: []corev1.ResourceName{name}, Container: container,
			})
		}
	}
	for _, metric := range hpa.Spec.Metrics {
		if source := metric.Resource; source != nil {
			add(source.Name, "", source.Target)
		}
		if source := metric.ContainerResource; source != nil {
			add(source.Name, source.Container, source.Target)
		}
	}
	return measures
}

// awaitsMetrics reports whether no pod of a workload has been ready for long enough to have metrics.
func awaitsMetrics(e *evidence.Case, target kube.Ref) bool {
	w, wait := e.After.Workload(target), e.Thresholds.MetricsWait
	if w == nil || wait == 0 {
		return false
	}
	return !slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool {
		ready := podutil.GetPodReadyCondition(pod.Status)
		return kube.IsServing(pod) && e.After.At.Sub(ready.LastTransitionTime.Time) >= wait
	})
}

// metricsAdapter returns the group of an available API that serves the kind of metric that hpa could not get, or "".
func metricsAdapter(s *observe.State, hpa *autoscalingv2.HorizontalPodAutoscaler) string {
	var group string
	switch observe.HPAFault(hpa).Reason {
	case upstream.ReasonFailedGetExternalMetric:
		group = "external.metrics.k8s.io"
	case upstream.ReasonFailedGetPodsMetric, upstream.ReasonFailedGetObjectMetric:
		group = "custom.metrics.k8s.io"
	default:
		return ""
	}
	for _, api := range s.APIServices {
		if api.Spec.Group == group && apiregistration.IsAPIServiceConditionTrue(api, apiregistrationv1.Available) {
			return group
		}
	}
	return ""
}
