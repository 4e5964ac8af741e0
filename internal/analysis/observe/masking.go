package observe

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/credential"
)

// withoutCredentials returns an event about a pod with the credentials of that pod's spec masked.
// The event of a failed probe quotes the probe's output, where a credential may stand with no name beside it.
// pod may be nil.
func withoutCredentials(e *corev1.Event, pod *corev1.Pod) *corev1.Event {
	if pod == nil || e.Reason != upstream.ReasonUnhealthy {
		return e
	}
	var known credential.Known
	known.Add(credential.DistinctiveIn(pod.Spec)...)
	masked := *e
	masked.Message = known.MaskValues(e.Message)
	return &masked
}
