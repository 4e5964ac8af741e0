package standin

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
)

const (
	// scrapePeriod is the resolution in metrics-server's stock manifest.
	scrapePeriod = 15 * time.Second
	// minContainerAge is the age from which metrics-server trusts a container's first sample.
	minContainerAge = 10 * time.Second
)

// scrape is the use of CPU and memory in the cluster at one time.
type scrape struct {
	at metav1.Time
	// pods has, by namespace, the pods whose running containers have all reached minContainerAge.
	pods  map[string][]kubelet.PodActivity
	nodes []metrics.NodeMetrics
}

func newScrape(pods []kubelet.PodActivity, nodes corelisters.NodeLister) *scrape {
	s := &scrape{at: metav1.Now(), pods: map[string][]kubelet.PodActivity{}}
	byNode := map[string]kubelet.ContainerUsage{}
	for _, activity := range pods {
		pod := activity.Pod
		total := byNode[pod.Spec.NodeName]
		for _, container := range activity.Running {
			total.MilliCPU += container.MilliCPU
			total.Memory += container.Memory
		}
		byNode[pod.Spec.NodeName] = total
		if len(activity.Running) > 0 && s.window(activity) >= minContainerAge {
			s.pods[pod.Namespace] = append(s.pods[pod.Namespace], activity)
		}
	}
	for name, total := range byNode {
		node, err := nodes.Get(name)
		if err != nil {
			continue
		}
		total.MilliCPU = min(total.MilliCPU, node.Status.Capacity.Cpu().MilliValue())
		s.nodes = append(s.nodes, metrics.NodeMetrics{
			ObjectMeta: s.metadataOf(node),
			Timestamp:  s.at,
			Window:     metav1.Duration{Duration: scrapePeriod},
			Usage:      resourceList(total),
		})
	}
	return s
}

// window returns the time that a pod's sample covers. It must not reach back before the pod's containers started:
// the HorizontalPodAutoscaler drops a sample that began before its pod was ready, in groupPods of
// k8s.io/kubernetes/pkg/controller/podautoscaler/replica_calculator.go.
func (s *scrape) window(activity kubelet.PodActivity) time.Duration {
	window := scrapePeriod
	for _, container := range activity.Running {
		window = min(window, s.at.Sub(container.Started))
	}
	return window
}

func (s *scrape) podMetrics(activity kubelet.PodActivity) metrics.PodMetrics {
	pod := metrics.PodMetrics{
		ObjectMeta: s.metadataOf(activity.Pod),
		Timestamp:  s.at,
		Window:     metav1.Duration{Duration: s.window(activity)},
	}
	for _, container := range activity.Running {
		pod.Containers = append(pod.Containers, metrics.ContainerMetrics{
			Name:  container.Container,
			Usage: resourceList(container),
		})
	}
	return pod
}

// metadataOf returns the metadata for the metrics of a pod or a node.
func (s *scrape) metadataOf(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:              object.GetName(),
		Namespace:         object.GetNamespace(),
		Labels:            object.GetLabels(),
		CreationTimestamp: s.at,
	}
}

func resourceList(usage kubelet.ContainerUsage) corev1.ResourceList {
	// Clients expect CPU in nanocores, but a round number would be written in millicores.
	// One nanocore less keeps the unit, and clients round it up again.
	nanocores := max(0, usage.MilliCPU*1e6-1)
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewScaledQuantity(nanocores, resource.Nano),
		corev1.ResourceMemory: *resource.NewQuantity(usage.Memory, resource.BinarySI),
	}
}
