package diagnose

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/dataplane"
	"github.com/kubedry/kubedry/internal/observe"
	"github.com/kubedry/kubedry/internal/podspec"
	"github.com/kubedry/kubedry/internal/report"
)

// Reads reports whether w's pods name, or w belongs to, an object that matches.
func Reads(w *observe.Workload, match func(report.Object) bool) bool {
	return slices.ContainsFunc(podspec.References(w.Spec()), func(r podspec.Reference) bool { return match(r.In(w.Object.Namespace)) }) ||
		slices.ContainsFunc(w.Source.GetOwnerReferences(), func(o metav1.OwnerReference) bool {
			return match(report.Object{Kind: o.Kind, Namespace: w.Object.Namespace, Name: o.Name}) || match(report.Object{Kind: o.Kind, Name: o.Name})
		})
}

// ambient has the kinds that bear on every pod of their namespace, though none names them.
var ambient = []string{"ResourceQuota", "LimitRange", "NetworkPolicy", "Role", "RoleBinding"}

// reach returns the objects whose troubles trace to the change: those that it wrote, the workloads
// that use those or lost pods to them, and the Services and autoscalers in front of these.
func (c *Case) reach() sets.Set[report.Object] {
	written, namespaces := sets.New[report.Object](), sets.New[string]()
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
			return written.HasAny(observe.Ref("Pod", e.Pod), report.Object{Kind: "Node", Name: e.Pod.Spec.NodeName})
		}) {
			reach.Insert(workload)
		}
	}
	for _, s := range []*observe.State{c.Before, c.After} {
		for _, hpa := range s.Autoscalers {
			if written.HasAny(hpaRef(hpa), podspec.ScaleTarget(hpa)) {
				reach.Insert(hpaRef(hpa), podspec.ScaleTarget(hpa))
			}
		}
		for _, w := range s.Workloads {
			if !reach.Has(w.Object) && !namespaces.Has(w.Object.Namespace) && !Reads(w, written.Has) {
				continue
			}
			reach.Insert(w.Object, subject(w))
			for _, service := range s.Services {
				if service.Namespace == w.Object.Namespace && dataplane.Selects(service, w.Template.Labels) {
					reach.Insert(observe.Ref("Service", service))
				}
			}
		}
	}
	return reach
}
