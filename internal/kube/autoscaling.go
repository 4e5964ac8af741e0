package kube

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

// MissingRequest is a resource that a container has no request for.
type MissingRequest struct {
	Container string
	Resource  corev1.ResourceName
}

// MissingRequests returns the requests that a HorizontalPodAutoscaler needs to compute a utilization,
// and that the pod's containers do not set.
func MissingRequests(spec *corev1.PodSpec, hpa *autoscalingv2.HorizontalPodAutoscaler) (missing []MissingRequest) {
	for _, m := range hpa.Spec.Metrics {
		if m.Resource == nil || m.Resource.Target.AverageUtilization == nil || spec.Resources != nil {
			continue
		}
		for _, c := range spec.Containers {
			if _, ok := c.Resources.Requests[m.Resource.Name]; !ok {
				missing = append(missing, MissingRequest{c.Name, m.Resource.Name})
			}
		}
	}
	return missing
}

// ScaleTarget returns the workload that a HorizontalPodAutoscaler scales.
func ScaleTarget(hpa *autoscalingv2.HorizontalPodAutoscaler) Ref {
	target := hpa.Spec.ScaleTargetRef
	return KindOf(target.APIVersion, target.Kind).Named(hpa.Namespace, target.Name)
}
