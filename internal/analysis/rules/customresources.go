package rules

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
)

func init() {
	register(Rule{Name: "customresources", Serves: onlyRehearsal, BlindSpots: changedCustomResources})
}

// changedCustomResources notes each custom kind that the change wrote. That decides the verdict only
// if the kind's operator is running, and the object owns workloads or nothing but custom resources changed.
func changedCustomResources(e *evidence.Case) []BlindSpot {
	writes := kube.Filter(e.Change.Requests(), func(q change.Request) bool { return q.Action != "" })
	custom := kube.Filter(writes, func(q change.Request) bool { return kube.IsCustomGroup(q.Resource.Group) })
	if len(custom) == 0 {
		return nil
	}
	type note struct {
		resource schema.GroupResource
		decisive bool
	}
	var spots []BlindSpot
	noted := map[note]bool{}
	running := e.Permissions().Among(slices.Concat(e.Before.Pods, e.After.Pods))
	for _, q := range custom {
		spot := BlindSpot{Object: q.Object}
		if e.Twin.StandIns.Handles(q.Resource) {
			spot.Summary = fmt.Sprintf(
				"The twin asks no issuer or store, so it cannot tell whether they would serve %s.", q.Resource)
			spots = append(spots, spot)
			continue
		}
		spot.Summary = fmt.Sprintf("No operator for %s is running, so the twin only stores it.", q.Resource)
		operator := running.Find(q.Resource, q.Object.Namespace, "watch", "list", "update", "patch")
		if operator != nil {
			spot.Summary = fmt.Sprintf("Its operator, %s, does not run in the twin, so what it would do is not known.",
				e.After.WorkloadOf(operator))
			spot.Decisive = len(custom) == len(writes) || ownsWorkload(e.Before, q.Object)
		}
		if key := (note{q.Resource, spot.Decisive}); !noted[key] {
			noted[key] = true
			spots = append(spots, spot)
		}
	}
	return spots
}

func ownsWorkload(s *observe.State, object kube.Ref) bool {
	isObject := func(owner metav1.OwnerReference) bool { return kube.OwnerRef(object.Namespace, owner) == object }
	return slices.ContainsFunc(s.Workloads, func(w *observe.Workload) bool {
		canOwn := object.Namespace == "" || object.Namespace == w.Object.Namespace
		return canOwn && slices.ContainsFunc(w.Source.GetOwnerReferences(), isObject)
	})
}
