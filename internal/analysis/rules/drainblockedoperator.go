package rules

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/products"
)

// This file has the part of the rule drainblocked that is about the pods of operators.

// podsControlledBy returns the pods of a workload, or of a controller that is no workload.
func podsControlledBy(s *observe.State, controller kube.Ref) []*corev1.Pod {
	return kube.Filter(observe.InNamespace(s.Pods, controller.Namespace), func(pod *corev1.Pod) bool {
		return s.WorkloadOf(pod) == controller
	})
}

// mayBeReleasedByOperator reports whether a controller that does not run in the twin may yet let a budget allow the
// eviction of a pod of controller. s is the state in which the drain gave up.
func mayBeReleasedByOperator(
	e *evidence.Case, s *observe.State, controller kube.Ref, budget *policyv1.PodDisruptionBudget,
) bool {
	ran, keeper := NewRealOperators(e), keeperOf(controller, budget)
	if ran.hasRun(ran.WorkloadFor(keeper)) {
		return !ran.HasPlayed(keeper)
	}
	before, now := podsControlledBy(e.Before, controller), podsControlledBy(s, controller)
	selectsByRole := slices.ContainsFunc(now, func(pod *corev1.Pod) bool { return !kube.BudgetCovers(budget, pod) })
	holder := kube.HolderOfBudget(budget)
	if s.Workload(controller) != nil {
		// A StatefulSet replaces its own pods, so all that an operator could add is to move a role.
		return controller.Is(kube.KindStatefulSet) && selectsByRole && !holder.IsZero() &&
			operatorStateOf(e, s, holder) == operatorUnproven
	}
	isUnready := func(pod *corev1.Pod) bool { return !kube.IsServing(pod) }
	if !controller.GroupKind().IsCustom() || len(now) < len(before) || slices.ContainsFunc(before, isUnready) {
		return true
	}
	if holder.IsZero() {
		// An operator may move a role whoever wrote the budget, and some keep a budget with no owner for each pod.
		return selectsByRole || len(now) == 1 && !isFromManifest(e, kube.KindPodDisruptionBudget.Of(budget))
	}
	state := operatorStateOf(e, s, holder)
	return state == operatorUnproven || state == operatorRuns && !products.IsBudgetHolder(holder.Group, holder.Kind)
}

// keeperOf returns the custom resource that holds a budget, or else the controller of the pods that it covers.
func keeperOf(controller kube.Ref, budget *policyv1.PodDisruptionBudget) kube.Ref {
	return cmp.Or(kube.HolderOfBudget(budget), controller)
}

// operatorState is what the permissions of the ready pods show of the operator of a custom resource.
type operatorState int

const (
	operatorAbsent operatorState = iota
	// operatorUnproven is for an operator that may run, though no pod is seen to have an explicit permission.
	// No stand-in works for it.
	operatorUnproven
	operatorRuns
)

func operatorStateOf(e *evidence.Case, s *observe.State, custom kube.Ref) operatorState {
	item, copied := e.ItemBefore(custom)
	_, rolesUnread := e.Gaps.ForUnreadKind(kube.KindClusterRoleBinding, "")
	if !copied || rolesUnread {
		return operatorUnproven
	}
	running := runningState{s, s.RBAC.Permissions().Among(s.Pods)}
	switch {
	case running.running.Find(item.Resource, custom.Namespace, "update", "patch") != nil:
		return operatorRuns
	case newControllerFinder(e).allowedByWildcard(running, resourceIn{item.Resource, custom.Namespace}) != nil:
		return operatorUnproven
	}
	return operatorAbsent
}

// isFromManifest reports whether an object shows that kubectl, Helm or the like has written it.
func isFromManifest(e *evidence.Case, object kube.Ref) bool {
	item, existed := e.ItemBefore(object)
	if !existed {
		return true // the change has made it
	}
	_, wasApplied := item.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	for _, entry := range item.GetManagedFields() {
		wasApplied = wasApplied || manifestManager.MatchString(entry.Manager)
	}
	return wasApplied || item.GetLabels()["app.kubernetes.io/managed-by"] == "Helm"
}
