package kube

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// CrashBackOffReset is how long a container must run for the kubelet to forget its crashes.
const CrashBackOffReset = 10 * time.Minute

// ContainerStatuses returns the statuses of a pod's init containers and containers, in that order.
func ContainerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// ContainerStatusOf returns the status of one of a pod's containers, which is zero if it has none.
func ContainerStatusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	status, _ := podutil.GetContainerStatus(ContainerStatuses(pod), container)
	return status
}

// IsStarting reports whether the reason of a waiting container is a normal step of starting, and no failure.
func IsStarting(reason string) bool {
	return reason == "" || reason == "ContainerCreating" || reason == "PodInitializing"
}

// LastTermination returns the state in which a container last terminated. It returns nil if the container never has.
func LastTermination(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
}

// TimeToFailureThreshold returns how long after its container's start a failing probe reaches its failureThreshold.
func TimeToFailureThreshold(probe *corev1.Probe) time.Duration {
	return time.Duration(probe.InitialDelaySeconds+probe.PeriodSeconds*probe.FailureThreshold) * time.Second
}

// IsServing reports whether pod is Ready and is not being deleted.
func IsServing(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && podutil.IsPodReady(pod) }
