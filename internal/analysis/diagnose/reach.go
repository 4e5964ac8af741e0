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
			return match(kube.Ref{Kind: o.Kind, Namespace: w.Object.Namespace, Name: o.Name}) || match(kube.Ref{Kind: o.Kind, Name: o.Name})
		})
}

// ambient has the kinds that bear on every pod of their namespace, though none names them.
var ambient = []string{"ResourceQuota", "LimitRange", "NetworkPolicy", "Role", "RoleBinding"}

// reach returns the objects whose troubles trace to the change: those that it wrote, the workloads
// that use those or lost pods to them, and the Services and autoscalers in front of these.
func (c *Case) reach() sets.Set[kube.Ref] {
	written, namespaces := sets.New[kube.Ref](), sets.New[string]()
	for _, change := range c.Change.Changes() {
		if written.Insert(change.Object); change.Object.Kind == "Namespace" {
			namespaces.Insert(change.Object.Name)
		} else if slices.Contains(ambient, change.Object.Kind) {
			namespaces.Insert(change.Object.Namespace)
		}
	}
	reach := written.Clone()
	for workload, ended := range c.History.Ended {
		if slices.ContainsFunc(ended, func(e observe.PodEvent) bool {
			return written.HasAny(kube.RefOf("Pod", e.Pod), kube.Ref{Kind: "Node", Name: e.Pod.Spec.NodeName})
		}) {
			reach.Insert(workload)
		}
	}
	for _, s := range []*observe.State{c.Before, c.After} {
		for _, hpa := range s.Autoscalers {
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
					reach.Insert(kube.RefOf("Service", service))
				}
			}
		}
	}
	return reach
}
