package cause

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file answers what advice needs to know of a pod's owner.

// workloadOf returns the workload of a pod. It is nil if the pod belongs to a custom controller.
func workloadOf(s *observe.State, pod *corev1.Pod) *observe.Workload {
	return s.Workload(s.WorkloadOf(pod))
}

// inTemplate returns the place in its template of one of a pod's containers.
func inTemplate(s *observe.State, pod *corev1.Pod, container string) measure.Container {
	return measure.Container{Workload: graph.TemplateOwner(s, pod), Name: container}
}

// isPinned reports whether a pod may have been given its node by spec.nodeName, and not by a scheduler.
func isPinned(s *observe.State, pod *corev1.Pod) bool {
	w := workloadOf(s, pod)
	return w == nil || w.Spec().NodeName != ""
}

// holdsNode reports whether a pod takes up room on a node.
func holdsNode(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" && !podutil.IsPodTerminal(pod) }

// isOutdated reports whether one of w's pods was made from an earlier template than w has now.
func isOutdated(s *observe.State, w *observe.Workload, pod *corev1.Pod) bool {
	switch source := w.Source.(type) {
	case *appsv1.Deployment:
		replicaSet := observe.Find(s.ReplicaSets, pod.Namespace, kube.ControllerOf(pod).Name)
		return replicaSet != nil && !deploymentutil.EqualIgnoreHash(&replicaSet.Spec.Template, w.Template)
	case *appsv1.StatefulSet:
		revision, wanted := pod.Labels[appsv1.StatefulSetRevisionLabel], source.Status.UpdateRevision
		return revision != "" && wanted != "" && revision != wanted
	case *appsv1.DaemonSet:
		generation := pod.Labels["pod-template-generation"]
		return generation != "" && generation != source.Annotations[appsv1.DeprecatedTemplateGeneration]
	}
	return false
}

// customOwner returns the custom resource that defines a pod, directly or through a workload, or the zero Ref.
func customOwner(s *observe.State, pod *corev1.Pod) kube.Ref {
	owner := s.WorkloadOf(pod)
	if w := s.Workload(owner); w != nil {
		owner = w.Controller
	}
	if owner.IsZero() || !owner.GroupKind().IsCustom() {
		return kube.Ref{}
	}
	return owner
}

// withOwner adds to the remedy of a pod that an operator defines that a change to the pod belongs in its resource.
func withOwner(s *observe.State, pod *corev1.Pod, r Remedy) Remedy {
	owner := customOwner(s, pod)
	if owner.IsZero() || r.IsZero() || pod.DeletionTimestamp != nil {
		return r
	}
	return r.Or(fmt.Sprintf("The pod is defined by %s, so make any change to it there.", owner))
}

// isStatic reports whether a pod mirrors a manifest on its node.
func isStatic(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

// IfOnlySlow is the remedy for an object of which nothing is known to be wrong.
func IfOnlySlow(object kube.Ref) Remedy {
	const timeline = "The timeline in --report json shows what it did."
	if object.Is(kube.KindDeployment) {
		return Advise("If it is only slow, raise progressDeadlineSeconds. " + timeline)
	}
	return Advise("It may only be slow. " + timeline)
}
