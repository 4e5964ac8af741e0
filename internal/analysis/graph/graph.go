// Package graph answers how the objects of a cluster depend on each other: who owns a pod, what uses an object,
// what a change reaches, and what a deletion takes along. It reads states and inventories, and decides nothing.
package graph

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// TopOwner returns the CronJob of a Job that has one, and otherwise the workload itself. Findings are filed under it,
// since a CronJob's Jobs come and go under new names. observe.State.WorkloadOf leads from a pod to its workload.
func TopOwner(w *observe.Workload) kube.Ref {
	if w.Controller.Is(kube.KindCronJob) {
		return w.Controller
	}
	return w.Object
}

// TemplateOwner returns the object that has the template of a pod: its workload, or that workload's CronJob.
func TemplateOwner(s *observe.State, pod *corev1.Pod) kube.Ref {
	workload := s.WorkloadOf(pod)
	if w := s.Workload(workload); w != nil {
		return TopOwner(w)
	}
	return workload
}

// NamespaceOf returns the Namespace that holds object. It has no name if the object is cluster-scoped.
func NamespaceOf(object kube.Ref) kube.Ref { return kube.KindNamespace.Named("", object.Namespace) }

// Uses reports whether w's pods name an object that matches, or w is owned by one.
func Uses(w *observe.Workload, match func(kube.Ref) bool) bool {
	namespace := w.Object.Namespace
	if specNames(w.Spec(), namespace, match) {
		return true
	}
	return slices.ContainsFunc(w.Source.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return match(kube.OwnerRef(namespace, owner)) || match(kube.OwnerRef("", owner))
	})
}

// specNames reports whether a pod spec in namespace names an object that matches.
func specNames(spec *corev1.PodSpec, namespace string, match func(kube.Ref) bool) bool {
	return slices.ContainsFunc(kube.PodReferences(spec), func(r kube.PodReference) bool {
		return match(r.In(namespace))
	})
}

// PDBsOf returns the PodDisruptionBudgets that select pod.
func PDBsOf(s *observe.State, pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	return kube.Filter(observe.InNamespace(s.PDBs, pod.Namespace), func(pdb *policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
		return err == nil && selector.Matches(labels.Set(pod.Labels))
	})
}

// ServicesOf returns the Services that select the pods of w's template.
func ServicesOf(s *observe.State, w *observe.Workload) []*corev1.Service {
	return kube.Filter(observe.InNamespace(s.Services, w.Object.Namespace), func(service *corev1.Service) bool {
		return kube.ServiceSelects(service, w.Template.Labels)
	})
}

// ClaimOf returns the PersistentVolumeClaim that pv is bound to, or nil.
func ClaimOf(s *observe.State, pv *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	ref := pv.Spec.ClaimRef
	if ref == nil {
		return nil
	}
	claim := observe.Find(s.PVCs, ref.Namespace, ref.Name)
	if claim == nil || claim.UID != ref.UID {
		return nil
	}
	return claim
}

// ClaimUsers returns the pods that keep a PersistentVolumeClaim from being deleted.
func ClaimUsers(s *observe.State, claim kube.Ref) []*corev1.Pod {
	isTheClaim := func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
	}
	return kube.Filter(observe.InNamespace(s.Pods, claim.Namespace), func(pod *corev1.Pod) bool {
		finished := podutil.IsPodTerminal(pod) && pod.DeletionTimestamp != nil
		return !finished && slices.ContainsFunc(pod.Spec.Volumes, isTheClaim)
	})
}
