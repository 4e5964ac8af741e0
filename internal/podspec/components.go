package podspec

import corev1 "k8s.io/api/core/v1"

// The parts of the control plane, as kubeadm labels their static pods.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// Component names the part that a static pod runs. It is empty for any other pod.
func Component(pod *corev1.Pod) string {
	if pod.Annotations[corev1.MirrorPodAnnotationKey] == "" {
		return ""
	}
	return pod.Labels["component"]
}

// Quorum is how many of a part's pods must run for it to work.
func Quorum(component string, pods int) int {
	if component == Etcd {
		return pods/2 + 1
	}
	return 1
}
