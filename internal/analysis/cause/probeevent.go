package cause

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
)

// probeMessage returns the message of a container's latest Unhealthy event. It adds a remark if the event is about an
// earlier failure of the readiness probe than the one that has kept the pod unready since notReadySince.
//
// A kubelet reports 25 warnings about a pod, and from then on one in five minutes. So a pod that has failed before may
// have no event about its present failure. See EventSourceObjectSpamFilter in k8s.io/client-go/tools/record.
func probeMessage(event *corev1.Event, readiness *corev1.Probe, notReadySince time.Time) string {
	lastSeen := observe.LastSeen(event)
	if readiness == nil || lastSeen.IsZero() || !upstream.OfReadinessProbe(event.Message) {
		return event.Message
	}
	oneTry := time.Duration(readiness.PeriodSeconds+readiness.TimeoutSeconds) * time.Second
	earliestFirstTry := notReadySince.Add(-time.Duration(readiness.FailureThreshold) * oneTry)
	if !lastSeen.Before(earliestFirstTry) {
		return event.Message
	}
	return strings.TrimSpace(event.Message) +
		" (that was an earlier failure, and the kubelet has not yet reported this one)"
}
