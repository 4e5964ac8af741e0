package observe

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
)

// owners maps ReplicaSets to their Deployments.
type owners map[kube.Ref]kube.Ref

func (o owners) learn(rs *appsv1.ReplicaSet) {
	if owner := kube.ControllerOf(rs); owner.Is(kube.KindDeployment) {
		o[kube.KindReplicaSet.Of(rs)] = owner
	}
}

// resolve returns the Deployment of a ReplicaSet that has one, and any other controller as it is.
func (o owners) resolve(controller kube.Ref) kube.Ref {
	if deployment, ok := o[controller]; ok {
		return deployment
	}
	return controller
}

func (o owners) workloadOf(pod *corev1.Pod) kube.Ref { return o.resolve(controllerOrSelf(pod)) }

// controllerOrSelf names the controller of pod, or else the pod. A static pod stands for itself.
func controllerOrSelf(pod *corev1.Pod) kube.Ref {
	if owner := kube.ControllerOf(pod); !owner.IsZero() && !owner.Is(kube.KindNode) {
		return owner
	}
	return kube.KindPod.Of(pod)
}
