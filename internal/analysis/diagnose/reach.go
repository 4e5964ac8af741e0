package diagnose

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// Reads reports whether w's pods name, or w belongs to, an object that matches.
func Reads(w *observe.Workload, match func(kube.Ref) bool) bool {
	return slices.ContainsFunc(kube.PodReferences(w.Spec()), func(r kube.PodReference) bool { return match(r.In(w.Object.Namespace)) }) ||
		slices.ContainsFunc(w.Source.GetOwnerReferences(), func(o metav1.OwnerReference) bool {
			return match(kube.OwnerRef(w.Object.Namespace, o)) || match(kube.OwnerRef("", o))
		})
}

// ambient has the kinds that bear on every pod of their namespace, though none names them.
var ambient = []kube.Kind{kube.KindResourceQuota, kube.KindLimitRange, kube.KindNetworkPolicy, kube.KindRole, kube.KindRoleBinding}

// reach returns the objects whose troubles trace to the change: those that it wrote, the workloads
// that use those or lost pods to them, and the Services and autoscalers in front of these.
func (c *Case) reach() sets.Set[kube.Ref] {
	written, namespaces := sets.New[kube.Ref](), sets.New[string]()
	for _, change := range c.Change.Changes() {
		if written.Insert(change.Object); change.Object.Is(kube.KindNamespace) {
			namespaces.Insert(change.Object.Name)
		} else if change.Object.Is(ambient...) {
			namespaces.Insert(change.Object.Namespace)
		}
	}
	reach := written.Clone()
	for workload, ended := range c.History.Ended {
		if slices.ContainsFunc(ended, func(e observe.PodEvent) bool {
			return written.HasAny(kube.KindPod.Of(e.Pod), kube.KindNode.Named("", e.Pod.Spec.NodeName))
		}) {
			reach.Insert(workload)
		}
	}
	for _, s := range []*observe.State{c.Before, c.After} {
		for _, hpa := range s.HPAs {
			if written.HasAny(hpaRef(hpa), kube.ScaleTarget(hpa)) {
				reach.Insert(hpaRef(hpa), kube.ScaleTarget(hpa))
			}
		}
		for _, w := range s.Workloads {
			if !reach.Has(w.Object) && !namespaces.Has(w.Object.Namespace) && !Reads(w, written.Has) {
				continue
			}
			reach.Insert(w.Object, subject(w))
			for _, service := range s.Services {
				if service.Namespace == w.Object.Namespace && kube.ServiceSelects(service, w.Template.Labels) {
					reach.Insert(kube.KindService.Of(service))
				}
			}
		}
	}
	return reach
}
