package behaviour

import (
	"math"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// measurements is what the source's objects say about the resources that its containers used.
type measurements struct {
	// metrics is from the metrics API. The Workload of each key is a pod.
	metrics map[WorkloadContainer]corev1.ResourceList
	// averages is from the statuses of HorizontalPodAutoscalers. The key of a whole pod's average has no Container.
	averages map[WorkloadContainer]corev1.ResourceList
}

func newMeasurements(objects []snapshot.Object) measurements {
	m := measurements{
		metrics:  map[WorkloadContainer]corev1.ResourceList{},
		averages: map[WorkloadContainer]corev1.ResourceList{},
	}
	for _, pod := range snapshot.All[*metrics.PodMetrics](objects) {
		for _, c := range pod.Containers {
			m.metrics[WorkloadContainer{kube.KindPod.Named(pod.Namespace, pod.Name), c.Name}] = c.Usage
		}
	}
	for _, hpa := range snapshot.All[*autoscalingv2.HorizontalPodAutoscaler](objects) {
		target := kube.ScaleTarget(hpa)
		for _, metric := range hpa.Status.CurrentMetrics {
			if r := metric.Resource; r != nil {
				m.addAverage(WorkloadContainer{target, ""}, r.Name, r.Current.AverageValue)
			} else if r := metric.ContainerResource; r != nil {
				m.addAverage(WorkloadContainer{target, r.Container}, r.Name, r.Current.AverageValue)
			}
		}
	}
	return m
}

func (m measurements) addAverage(key WorkloadContainer, name corev1.ResourceName, average *resource.Quantity) {
	if average != nil {
		m.averages[key] = quota.Add(m.averages[key], corev1.ResourceList{name: *average})
	}
}

// usageOf returns what a container used, by the metrics API or else by its workload's HorizontalPodAutoscaler.
func (m measurements) usageOf(pod *corev1.Pod, c *corev1.Container) usage {
	used, ok := m.metrics[WorkloadContainer{kube.KindPod.Named(pod.Namespace, pod.Name), c.Name}]
	if !ok {
		used, ok = m.averages[WorkloadContainer{kube.WorkloadOf(pod), c.Name}]
	}
	if ok {
		return usage{milliCPU: used.Cpu().MilliValue(), memory: used.Memory().Value()}
	}
	whole := m.averages[WorkloadContainer{kube.WorkloadOf(pod), ""}]
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	// The containers share the pod's average in proportion to their requests, or else equally.
	share := func(name corev1.ResourceName) float64 {
		own, all := c.Resources.Requests[name], requests[name]
		if all.IsZero() {
			return 1 / float64(len(pod.Spec.Containers))
		}
		return own.AsApproximateFloat64() / all.AsApproximateFloat64()
	}
	return usage{
		milliCPU: int64(math.Round(float64(whole.Cpu().MilliValue()) * share(corev1.ResourceCPU))),
		memory:   int64(float64(whole.Memory().Value()) * share(corev1.ResourceMemory)),
	}
}
