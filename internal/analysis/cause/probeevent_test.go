package cause

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestEventOfAnEarlierProbeFailureIsNotTakenForThePresentOne(t *testing.T) {
	const (
		probe   = "readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 10, timeoutSeconds: 1, failureThreshold: 3}"
		message = "Readiness probe failed: HTTP probe failed with statuscode: 503"
	)
	notReadySince := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		name      string
		seenAfter time.Duration
		isEarlier bool
	}{
		{"a failure since the pod is unready", time.Minute, false},
		{"the first of the failures that made it unready", -22 * time.Second, false},
		{"a failure after which it was ready again", -time.Minute, true},
	} {
		w := newWorld(1)
		pod := w.failingPod(t, probe, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
		pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(notReadySince)
		w.add(&corev1.Event{
			Type: corev1.EventTypeWarning, Reason: "Unhealthy", Message: message,
			InvolvedObject: corev1.ObjectReference{UID: pod.UID, FieldPath: "spec.containers{app}"},
			LastTimestamp:  metav1.NewTime(notReadySince.Add(test.seenAfter)),
		})
		got := OfPod(w.state(), pod).Message
		if !strings.HasPrefix(got, message) || strings.Contains(got, "an earlier failure") != test.isEarlier {
			t.Errorf("%s: got %q", test.name, got)
		}
	}
}
