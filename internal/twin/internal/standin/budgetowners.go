package standin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/products"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// This file tells which custom resource a PodDisruptionBudget and a pod belong to, and whether its operator runs.

func nodesAndCustom(objects []snapshot.Object) map[kube.Ref]snapshot.Object {
	index := map[kube.Ref]snapshot.Object{}
	for _, o := range objects {
		if o.Type.IsCustom() || o.Type.GroupKind() == kube.KindNode {
			index[o.Ref()] = o
		}
	}
	return index
}

// belongsWith reports whether the operator of a budget also keeps a pod, by itself or through a StatefulSet.
// An operator that only applies a Deployment does not move pods.
func (b *budgetHolders) belongsWith(pod *corev1.Pod, budget *policyv1.PodDisruptionBudget) bool {
	holder, controller := kube.HolderOfBudget(budget), kube.ControllerOf(pod)
	if holder.IsZero() {
		return false
	}
	if !controller.Is(kube.KindStatefulSet) {
		// The pods may belong to a kind that the operator makes in between, as Strimzi's do to a StrimziPodSet.
		vendor := vendorDomain(holder.Group)
		isOfSameVendor := vendor != "" && vendorDomain(controller.Group) == vendor
		return controller == holder || isOfSameVendor && kube.BudgetCovers(budget, pod)
	}
	if product, known := products.HolderOfBudgetNamed(budget.Name, budget.Labels); known {
		return pod.Labels[product.NameLabel] == holder.Name
	}
	set, err := b.sets.StatefulSets(pod.Namespace).Get(controller.Name)
	return err == nil && kube.CustomOwnerOf(set) == holder
}

// budgetFor returns a budget of the operator that keeps a pod, or nil. It may be for another role.
func (b *budgetHolders) budgetFor(pod *corev1.Pod) *policyv1.PodDisruptionBudget {
	budgets, _ := b.budgets.PodDisruptionBudgets(pod.Namespace).List(labels.Everything()) // a lister never fails
	for _, budget := range budgets {
		if b.belongsWith(pod, budget) {
			return budget
		}
	}
	return nil
}

func (b *budgetHolders) isOperated(pod *corev1.Pod) bool { return b.budgetFor(pod) != nil }

// operatorOf returns a ready pod of the operator that holds a budget, or nil. member is one of the pods that it keeps.
// Such pods may watch their custom resource too, and do not count. Nor does an operator whose own program runs.
func (b *budgetHolders) operatorOf(budget *policyv1.PodDisruptionBudget, member *corev1.Pod) *corev1.Pod {
	holder := kube.HolderOfBudget(budget)
	guessed, _ := meta.UnsafeGuessKindToResource(schema.GroupKind(holder.GroupKind()).WithVersion(""))
	resource := guessed.GroupResource()
	if copied, found := b.copies()[holder]; found {
		resource = copied.Type.GroupResource()
	}
	if len(b.operators.realWritersOf(resource, holder.Namespace)) > 0 {
		return nil
	}
	pods, _ := b.pods.List(labels.Everything()) // a lister never fails
	others := kube.Filter(pods, func(pod *corev1.Pod) bool {
		hasSameAccount := rbac.AccountOf(pod.Namespace, &pod.Spec) == rbac.AccountOf(member.Namespace, &member.Spec)
		return !hasSameAccount && !kube.ControllerOf(pod).GroupKind().IsCustom()
	})
	return b.operators.permissions.Among(others).Find(resource, holder.Namespace, "watch", "update", "patch")
}

// membersWith returns the pods that have the same controller as pod, and pod itself.
func (b *budgetHolders) membersWith(pod *corev1.Pod) []*corev1.Pod {
	controller := kube.ControllerOf(pod)
	return b.podsIn(pod.Namespace, func(other *corev1.Pod) bool {
		return kube.ControllerOf(other) == controller && other.Status.Phase != corev1.PodSucceeded
	})
}

// clusterSize has the fields by which custom resources commonly say how many pods they have.
type clusterSize struct {
	Instances int        `json:"instances"`
	Replicas  int        `json:"replicas"`
	Pods      []struct{} `json:"pods"`
}

// hasAllPodsReady reports whether the controller of a pod has all its pods, and all are ready.
func (b *budgetHolders) hasAllPodsReady(pod *corev1.Pod) bool {
	controller, members := kube.ControllerOf(pod), b.membersWith(pod)
	isUnready := func(member *corev1.Pod) bool { return !kube.IsServing(member) }
	if slices.ContainsFunc(members, isUnready) || b.replacements.isShortOfPods(controller) {
		return false
	}
	if controller.Is(kube.KindStatefulSet) {
		set, err := b.sets.StatefulSets(pod.Namespace).Get(controller.Name)
		return err == nil && len(members) >= int(ptr.Deref(set.Spec.Replicas, 1))
	}
	var size clusterSize
	if custom, found := b.copies()[controller].Value.(*unstructured.Unstructured); found {
		size = decodeField[clusterSize](custom, "spec")
	}
	return len(members) >= max(size.Instances, size.Replicas, len(size.Pods))
}
