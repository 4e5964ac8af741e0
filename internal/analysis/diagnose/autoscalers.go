package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

const (
	// autoscalerWarmUp covers two scrapes of a new pod and two rounds of the autoscaler.
	autoscalerWarmUp = 90 * time.Second
	// flaps is how many reversals of direction make flapping.
	flaps = 3
)

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

func hpaRef(hpa *autoscaler) kube.Ref { return kube.KindHorizontalPodAutoscaler.Of(hpa) }

func hpaCondition(hpa *autoscaler, kind autoscalingv2.HorizontalPodAutoscalerConditionType) autoscalingv2.HorizontalPodAutoscalerCondition {
	for _, c := range hpa.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return autoscalingv2.HorizontalPodAutoscalerCondition{}
}

// hpaFault returns the condition that keeps hpa from working; its Reason is
// empty if there is none. One whose target was scaled to zero is off by design.
func hpaFault(hpa *autoscaler) autoscalingv2.HorizontalPodAutoscalerCondition {
	for _, kind := range []autoscalingv2.HorizontalPodAutoscalerConditionType{autoscalingv2.AbleToScale, autoscalingv2.ScalingActive} {
		if c := hpaCondition(hpa, kind); c.Status == corev1.ConditionFalse && c.Reason != "ScalingDisabled" {
			return c
		}
	}
	return autoscalingv2.HorizontalPodAutoscalerCondition{}
}

// brokenAutoscaler returns the finding for an autoscaler whose fault has outlasted its warm-up.
func brokenAutoscaler(s *observe.State, hpa *autoscaler) (report.Finding, bool) {
	fault := hpaFault(hpa)
	f := report.Finding{Code: report.AutoscalerBroken, Severity: report.Error, Object: hpaRef(hpa), Summary: "It cannot compute a number of replicas, so it never scales."}
	if fault.Reason == "AmbiguousSelector" {
		f.Summary = "Another autoscaler claims the same pods, so neither scales."
	}
	f = cause{chain: chainOf(f.Object, kube.ScaleTarget(hpa)), reason: fault.Reason, message: fault.Message, fix: pick(fault.Reason+fault.Message, []hint{
		{"missing request", "Set that request on every container of the pod, sidecars too: utilisation is usage divided by the request. An AverageValue target needs none."},
		{"AmbiguousSelector", "Keep one autoscaler per workload, with all the metrics in it."},
		{"FailedGetScale", "Point scaleTargetRef at a Deployment, StatefulSet or other scalable object that exists, or delete the autoscaler."},
		{"ResourceMetric", "Make sure that metrics-server is running and that the target has ready pods with that container."},
	}, "Run an adapter that serves this metric, or scale on CPU or memory.")}.explain(f)
	return f, fault.Reason != "" && s.At.Sub(fault.LastTransitionTime.Time) >= autoscalerWarmUp
}

func (j *judge) autoscalers() {
	for _, hpa := range j.After.HPAs {
		ref, fault := hpaRef(hpa), hpaFault(hpa)
		old := observe.Find(j.Before.HPAs, hpa.Namespace, hpa.Name)
		f, broken := brokenAutoscaler(j.After, hpa)
		f.At = j.since(fault.LastTransitionTime.Time)
		touched := old == nil || j.Change.Wrote(ref)
		switch adapter := metricsAdapter(j.After, fault.Reason); {
		case fault.Reason == "":
			j.workingAutoscaler(old, hpa)
		case !touched && hpaFault(old).Reason == fault.Reason && (adapter == "" || !j.Change.Wrote(kube.ScaleTarget(hpa))):
		case adapter != "":
			j.BlindSpots = append(j.BlindSpots, report.BlindSpot{Object: ref, Decisive: touched, Cause: f.Cause,
				Summary: fmt.Sprintf("Its metric comes from %s, whose server does not run in the twin.", adapter)})
		case !broken && j.CutOff:
			j.BlindSpots = append(j.BlindSpots, report.BlindSpot{Object: ref, Decisive: true, Cause: f.Cause, Summary: "It was still warming up when the horizon came."})
		case !broken, (j.Faults(kube.ScaleTarget(hpa)) || j.isWarmingUp(kube.ScaleTarget(hpa))) && fault.Reason == "FailedGetResourceMetric" && !strings.Contains(fault.Message, "missing request"):
		case j.Change.AskedToDelete(kube.ScaleTarget(hpa)):
			f.Severity, f.Summary = report.Warning, "It is left behind with nothing to scale."
			j.add(f)
		default:
			j.add(f)
		}
	}
}

// isWarmingUp reports whether a real workload has no pod yet that has been ready for long enough to have metrics.
func (j *judge) isWarmingUp(target kube.Ref) bool {
	w := j.After.Workload(target)
	return j.Progress.patience.live && w != nil && !slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool {
		return kube.IsServing(pod) && j.After.At.Sub(podutil.GetPodReadyCondition(pod.Status).LastTransitionTime.Time) >= autoscalerWarmUp
	})
}

// metricsAdapter names the available API that serves the kind of metric that could not be got.
func metricsAdapter(s *observe.State, reason string) string {
	group := map[string]string{
		"FailedGetExternalMetric": "external.metrics.k8s.io", "FailedGetPodsMetric": "custom.metrics.k8s.io", "FailedGetObjectMetric": "custom.metrics.k8s.io",
	}[reason]
	if group != "" && slices.ContainsFunc(s.APIServices, func(api *apiregistrationv1.APIService) bool {
		return api.Spec.Group == group && apiregistration.IsAPIServiceConditionTrue(api, apiregistrationv1.Available)
	}) {
		return group
	}
	return ""
}

func pinned(hpa *autoscaler) bool {
	return hpa != nil && hpaCondition(hpa, autoscalingv2.ScalingLimited).Reason == "TooManyReplicas" && hpa.Status.DesiredReplicas == hpa.Spec.MaxReplicas &&
		hpa.Spec.MaxReplicas > ptr.Deref(hpa.Spec.MinReplicas, 1)
}

func (j *judge) workingAutoscaler(old, hpa *autoscaler) {
	f := report.Finding{Code: report.AutoscalerBroken, Object: hpaRef(hpa)}
	series := j.History.Scaled[f.Object]
	if len(series) > 0 {
		f.At = j.since(series[len(series)-1].At)
	}
	why := cause{chain: chainOf(f.Object, kube.ScaleTarget(hpa))}
	switch {
	case series.Reversals() >= flaps:
		var counts []string
		for _, p := range series {
			counts = append(counts, fmt.Sprint(p.Value))
		}
		f.Summary, why.message = "It flaps between scaling up and scaling down.", "it asked for "+textfmt.Some(counts, 10)
		why.fix = "Lengthen behavior.scaleDown.stabilizationWindowSeconds, which keeps spare pods for longer."
	case pinned(hpa) && !pinned(old):
		limited := hpaCondition(hpa, autoscalingv2.ScalingLimited)
		f.Severity, f.Summary = report.Warning, fmt.Sprintf("It is pinned at its maximum of %d replicas, and wants more.", hpa.Spec.MaxReplicas)
		why.reason, why.message = limited.Reason, limited.Message
		why.fix = "Raise maxReplicas, or the request if it is below what an idle pod uses."
	default:
		return
	}
	j.addCaused(f, why)
}
