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

// MissingRequests returns what an autoscaler would have to divide a pod's usage by, and cannot.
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

// ScaleTarget names the workload of an autoscaler.
func ScaleTarget(hpa *autoscalingv2.HorizontalPodAutoscaler) Ref {
	target := hpa.Spec.ScaleTargetRef
	return KindOf(target.APIVersion, target.Kind).Named(hpa.Namespace, target.Name)
}
