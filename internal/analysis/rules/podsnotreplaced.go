package rules

import "github.com/kubedry/kubedry/internal/analysis/evidence"

func init() {
	register(Rule{Name: "podsnotreplaced", Serves: onlyRehearsal, BlindSpots: podsNotReplaced})
}

// podsNotReplaced notes the controllers that lost pods, and that are custom or could not be read from the source.
func podsNotReplaced(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	for _, removed := range e.RemovedPods() {
		controller := removed.Workload
		if e.Before.Workload(controller) != nil {
			continue
		}
		const unread = "Its pods were not replaced, since it is not in the copy."
		spots = append(spots, needsKinds(e, controller, unread, controller.Namespace, controller.GroupKind())...)
		spots = append(spots, BlindSpot{
			Object:   controller,
			Summary:  "Its controller does not run in the twin, so its pods were not replaced.",
			Fallback: true,
		})
	}
	return spots
}
