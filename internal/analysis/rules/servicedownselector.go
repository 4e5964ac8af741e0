package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/kube"
)

// causeOfGap says why a Service had no ready endpoint for a time.
func (d downService) causeOfGap(e *evidence.Case) cause.Cause {
	isOfBackend := func(pod *corev1.Pod) bool { return slices.Contains(d.backends, e.After.WorkloadOf(pod)) }
	changed := d.changedSelectorLabels()
	lostItsPods := !slices.ContainsFunc(e.Before.Selected(d.now), kube.IsServing)
	if len(changed) > 0 && lostItsPods && slices.ContainsFunc(e.After.Selected(d.now), isOfBackend) {
		return cause.Cause{
			Message: fmt.Sprintf("its selector moved to %s before any pod with that was ready", changed),
			Remedy: cause.Advise("Select only by labels that stay the same from one release to the next. " +
				"A version in the selector drops the old pods at once, on every update.").
				By(measure.SelectPods{Service: d.ref}),
		}
	}
	return cause.Cause{
		Message: "its old endpoints went before any new one was ready",
		Remedy: cause.Advise("Make the change in two steps: bring up the new pods, " +
			"and only when they are ready move the Service or take the old ones down."),
	}
}

// changedSelectorLabels returns the labels that the selector had before, with the other values that they have now.
func (d downService) changedSelectorLabels() labels.Set {
	changed := labels.Set{}
	for key, value := range d.now.Spec.Selector {
		if old, had := d.old.Spec.Selector[key]; had && old != value {
			changed[key] = value
		}
	}
	return changed
}
