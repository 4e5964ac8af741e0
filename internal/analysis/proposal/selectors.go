package proposal

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the options that change which pods a Service selects.

// serviceIn returns a Service, or nil.
func serviceIn(s *observe.State, service kube.Ref) *corev1.Service {
	return observe.Find(s.Services, service.Namespace, service.Name)
}

// backendsOf returns the workloads whose templates a Service selects. service may be nil.
func backendsOf(s *observe.State, service *corev1.Service) []*observe.Workload {
	if service == nil {
		return nil
	}
	return kube.Filter(s.WorkloadsIn(service.Namespace), func(w *observe.Workload) bool {
		return kube.ServiceSelects(service, labelsOf(w))
	})
}

// selection is a Service, and the workload that it is meant for.
type selection struct {
	service  *corev1.Service
	workload *observe.Workload
	// oldSelector and oldLabels are from before the change. They are empty unless the workload was selected then.
	oldSelector, oldLabels map[string]string
}

func (p proposer) selectPods(m measure.SelectPods) []Option {
	service, old := serviceIn(p.After, m.Service), serviceIn(p.Before, m.Service)
	if service == nil || len(service.Spec.Selector) == 0 {
		return nil
	}
	s := selection{service: service}
	if was, found := theOne(backendsOf(p.Before, old), anyOne); found && p.After.Workload(was.Object) != nil {
		s.workload, s.oldSelector, s.oldLabels = p.After.Workload(was.Object), old.Spec.Selector, labelsOf(was)
		return slices.Concat(s.byLastingLabels(p.After), s.byCorrection(), s.byMoreLabels())
	}
	s.workload, _ = theOne(p.After.WorkloadsIn(service.Namespace), func(w *observe.Workload) bool {
		return len(selection{service: service, workload: w}.byCorrection()) > 0
	})
	if s.workload == nil || len(backendsOf(p.After, service)) > 0 {
		return nil
	}
	return s.byCorrection()
}

// byLastingLabels drops from the selector the labels that the change gives other values in the pods, or takes away.
func (s selection) byLastingLabels(after *observe.State) []Option {
	narrowed := s.service.DeepCopy()
	maps.DeleteFunc(narrowed.Spec.Selector, func(key, _ string) bool {
		old, had := s.oldLabels[key]
		return had && labelsOf(s.workload)[key] != old
	})
	if !slices.Equal(backendsOf(after, narrowed), []*observe.Workload{s.workload}) {
		return nil
	}
	return selectBy(s.service, narrowed.Spec.Selector, "which the old pods and the new ones of %s have", s.workload)
}

// byCorrection has the selector follow labels that the change has moved, and corrects those that are miswritten.
func (s selection) byCorrection() []Option {
	have, selector := labelsOf(s.workload), map[string]string{}
	for key, value := range s.service.Spec.Selector {
		wasSo := s.oldSelector[key] == value
		actual, has := have[key]
		if has && (actual == value || wasSo || mayStandFor(value, actual)) {
			selector[key] = actual
			continue
		}
		meant, found := theOne(slices.Collect(maps.Keys(have)), func(other string) bool {
			return !has && have[other] == value && (wasSo || mayStandFor(key, other))
		})
		if !found {
			return nil
		}
		selector[meant] = value
	}
	return selectBy(s.service, selector, "which the pods of %s have", s.workload)
}

// byMoreLabels gives the pods the labels that the change adds to the selector.
func (s selection) byMoreLabels() []Option {
	w := s.workload
	if !w.Controller.IsZero() || w.Object.Is(kube.KindPod) || len(s.byCorrection()) > 0 {
		return nil
	}
	added := labels.Set{}
	var edits []Edit
	for _, key := range slices.Sorted(maps.Keys(s.service.Spec.Selector)) {
		value := s.service.Spec.Selector[key]
		actual, has := labelsOf(w)[key]
		if _, had := s.oldLabels[key]; actual != value && (has || had) {
			return nil
		}
		if !has {
			added[key] = value
			edits = append(edits, SetTo(Fields("spec", "template", "metadata", "labels", key), value))
		}
	}
	const summary = "Label the pods of %s with %s, which %s now selects by."
	return only(w.Object, fmt.Sprintf(summary, w.Object, added, kube.KindService.Of(s.service)), edits...)
}

// leaveOut adds to the selector a label that the Service's other pods share, and that the workload's pods lack.
func (p proposer) leaveOut(m measure.LeaveOut) []Option {
	service, stranger := serviceIn(p.After, m.Service), p.After.Workload(m.Workload)
	others := kube.Filter(backendsOf(p.After, service), func(w *observe.Workload) bool { return w != stranger })
	if stranger == nil || len(others) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(labelsOf(others[0]))) {
		value := labelsOf(others[0])[key]
		lacksIt := func(w *observe.Workload) bool { return labelsOf(w)[key] != value }
		if lacksIt(stranger) && !slices.ContainsFunc(others, lacksIt) && !kube.ChangesWithRelease(key) {
			selector := labels.Merge(service.Spec.Selector, labels.Set{key: value})
			return selectBy(service, selector, "which leaves out %s", stranger)
		}
	}
	return nil
}

// selectBy returns the option that gives a Service a selector. reason has one verb, for the workload.
func selectBy(service *corev1.Service, selector labels.Set, reason string, w *observe.Workload) []Option {
	var edits []Edit
	for _, key := range slices.Sorted(maps.Keys(labels.Merge(selector, service.Spec.Selector))) {
		value, stays := selector[key]
		if old, had := service.Spec.Selector[key]; stays && (!had || old != value) {
			edits = slices.Insert(edits, 0, SetTo(Fields("spec", "selector", key), value))
		} else if !stays { // removals come last, so that the selector is never empty
			edits = append(edits, Removal(Fields("spec", "selector", key)))
		}
	}
	object := kube.KindService.Of(service)
	return only(object, fmt.Sprintf("Have %s select by %s, "+reason+".", object, selector, w.Object), edits...)
}
