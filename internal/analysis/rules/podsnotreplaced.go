package rules

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

func init() {
	register(Rule{Name: "podsnotreplaced", Serves: onlyRehearsal, BlindSpots: podsNotReplaced})
}

// podsNotReplaced notes the controllers that lost pods, and that are custom or could not be read from the source.
func podsNotReplaced(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	ran := NewRealOperators(e)
	for _, removed := range e.RemovedPods() {
		controller := removed.Workload
		if e.Before.Workload(controller) != nil || ran.HasPlayed(controller) {
			continue
		}
		if now := podsControlledBy(e.After, controller); len(now) >= len(podsControlledBy(e.Before, controller)) {
			spots = append(spots, unreadyReplacement(e, controller, now)...)
			continue
		}
		const unread = "Its pods were not replaced, since it is not in the copy."
		spots = append(spots, needsKinds(e, controller, unread, controller.Namespace, controller.GroupKind())...)
		spots = append(spots, BlindSpot{
			Object: controller,
			Summary: "Its controller does not run in the twin, so its pods were not replaced." +
				ran.AdviceFor(controller),
			Fallback: true,
		})
	}
	return spots
}

// unreadyReplacement notes a pod that a stand-in has created again for a custom controller, and that is not ready.
func unreadyReplacement(e *evidence.Case, controller kube.Ref, pods []*corev1.Pod) []BlindSpot {
	for _, pod := range pods {
		old := observe.Find(e.Before.Pods, pod.Namespace, pod.Name)
		if old == nil || old.UID == pod.UID || !kube.IsServing(old) || kube.IsServing(pod) {
			continue
		}
		if c := cause.OfPod(e.After, pod); !c.Transient {
			summary := "A pod that was created again as it was does not become ready. Its operator may mend that." +
				NewRealOperators(e).AdviceFor(controller)
			return []BlindSpot{{Object: controller, Summary: summary, Detail: c.String(), Decisive: true}}
		}
	}
	return nil
}
