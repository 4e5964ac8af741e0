package kube

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The components of the control plane, as kubeadm labels their static pods.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// ControlPlaneComponent names the component that a static pod runs. It is empty for any other pod.
func ControlPlaneComponent(pod *corev1.Pod) string {
	if pod.Annotations[corev1.MirrorPodAnnotationKey] == "" {
		return ""
	}
	return pod.Labels["component"]
}

// IsControlPlaneComponent reports whether a name is that of one of the four components.
func IsControlPlaneComponent(name string) bool {
	return name == Etcd || name == APIServer || name == ControllerManager || name == Scheduler
}

// Quorum is how many of a control-plane component's pods must run for the component to work.
func Quorum(component string, pods int) int {
	if component == Etcd {
		return pods/2 + 1
	}
	return 1
}

// ControlPlaneRole is the key of the label and of the taint that mark a control-plane node.
const ControlPlaneRole = "node-role.kubernetes.io/control-plane"

// IsControlPlaneNode reports whether node has the control-plane role.
func IsControlPlaneNode(node metav1.Object) bool {
	return labels.Set(node.GetLabels()).Has(ControlPlaneRole)
}
