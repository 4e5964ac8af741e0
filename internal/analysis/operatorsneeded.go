package analysis

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/rules"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/kube/rbac"
)

// OperatorsNeeded returns the workloads whose real programs would act on a change, in order: the controllers of what
// it wrote and of the pods that it removed, the webhooks that were called, and the operators that it changed.
// calledWebhooks has the Services of those webhooks.
func OperatorsNeeded(e *evidence.Evidence, calledWebhooks []kube.Ref) []kube.Ref {
	c := evidence.NewCase(e)
	ran := rules.NewRealOperators(c)
	needed := sets.New(changedOperators(c)...)
	touched := sets.New[kube.Ref]()
	for _, write := range c.Changes() {
		touched.Insert(write.Object)
	}
	for _, removed := range c.RemovedPods() {
		touched.Insert(removed.Workload)
	}
	for _, item := range c.ItemsBefore {
		now, exists := c.ItemAfter(item.Ref)
		isGoing := item.GetDeletionTimestamp() == nil && (!exists || now.GetDeletionTimestamp() != nil)
		if isGoing && item.Custom != nil {
			touched.Insert(item.Ref) // it went along with something, as with its namespace
		}
	}
	for object := range touched {
		for _, owner := range ran.CustomOwners(object) {
			needed.Insert(ran.WorkloadFor(owner.Ref))
		}
	}
	for _, service := range calledWebhooks {
		needed.Insert(rules.BackendsOf(c, service)...)
	}
	needed.Delete(kube.Ref{})
	return slices.SortedFunc(maps.Keys(needed), kube.Ref.Compare)
}

// changedOperators returns the operators that a change installs, gives a new template, or takes rights from.
func changedOperators(c *evidence.Case) []kube.Ref {
	backends := sets.New[kube.Ref]()
	for _, webhook := range c.After.Webhooks() {
		backends.Insert(rules.BackendsOf(c, webhook.Service())...)
	}
	access := graph.NewAccessChange(c.Before, c.After)
	losesRights := func(w *observe.Workload) bool {
		account := rbac.AccountOf(w.Object.Namespace, w.Spec()).Subject()
		return !access.Untouched && len(access.Losses(account, account)) > 0
	}
	before := c.Before.RBAC.Permissions()
	var changed []kube.Ref
	for _, w := range c.After.Workloads {
		isNew := w.NewTemplateSince(c.Before.Workload(w.Object))
		if !w.Object.Is(kube.KindDeployment, kube.KindStatefulSet) || !isNew && !losesRights(w) {
			continue
		}
		isOperator := operators.HasOperatorRights(c.Permissions(), w.Object, w.Spec()) ||
			operators.HasOperatorRights(before, w.Object, w.Spec())
		if isOperator || backends.Has(w.Object) {
			changed = append(changed, w.Object)
		}
	}
	return changed
}
