package observe

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
)

// ReadyCondition returns a node's Ready condition. It is zero if the node has never reported one.
func ReadyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// IsNodeReady reports whether node is Ready. A nil node is not.
func IsNodeReady(node *corev1.Node) bool {
	return node != nil && ReadyCondition(node).Status == corev1.ConditionTrue
}

var pressures = []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure}

// Pressure returns the condition by which a node says that it is short of memory, disk or process IDs.
func Pressure(node *corev1.Node) (corev1.NodeCondition, bool) {
	for _, c := range node.Status.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(pressures, c.Type) {
			return c, true
		}
	}
	return corev1.NodeCondition{}, false
}

// HPACondition returns one of an autoscaler's conditions. It is zero if the autoscaler has none of that type.
func HPACondition(
	hpa *autoscalingv2.HorizontalPodAutoscaler, conditionType autoscalingv2.HorizontalPodAutoscalerConditionType,
) autoscalingv2.HorizontalPodAutoscalerCondition {
	for _, c := range hpa.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return autoscalingv2.HorizontalPodAutoscalerCondition{}
}

// HPAFault returns the condition that keeps an autoscaler from working. Its Reason is empty if there is none.
// An autoscaler whose target was scaled to zero is off by design.
func HPAFault(hpa *autoscalingv2.HorizontalPodAutoscaler) autoscalingv2.HorizontalPodAutoscalerCondition {
	needed := []autoscalingv2.HorizontalPodAutoscalerConditionType{
		autoscalingv2.AbleToScale, autoscalingv2.ScalingActive,
	}
	for _, conditionType := range needed {
		c := HPACondition(hpa, conditionType)
		if c.Status == corev1.ConditionFalse && c.Reason != upstream.ReasonScalingDisabled {
			return c
		}
	}
	return autoscalingv2.HorizontalPodAutoscalerCondition{}
}

// RejectedByKubelet reports whether a kubelet refused pod at admission or evicted it.
func RejectedByKubelet(pod *corev1.Pod) bool {
	status := pod.Status
	neverStarted := status.Reason != "" && len(status.ContainerStatuses) == 0
	return status.Phase == corev1.PodFailed && (neverStarted || status.Reason == upstream.ReasonEvicted)
}

// Restarts returns the restart count of pod's most restarted container.
func Restarts(pod *corev1.Pod) int {
	most := 0
	for _, c := range kube.ContainerStatuses(pod) {
		most = max(most, int(c.RestartCount))
	}
	return most
}
