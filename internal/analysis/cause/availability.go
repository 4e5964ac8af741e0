package cause

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the advice on keeping a workload up while its pods are replaced.

// singleUserClaim returns a claim that all of w's pods name and that allows one pod or node, or nil.
func singleUserClaim(s *observe.State, w *observe.Workload) *corev1.PersistentVolumeClaim {
	claims := claimsWithMode(s, w.Object.Namespace, w.Spec(), corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
	if len(claims) == 0 {
		return nil
	}
	return claims[0]
}

// MoreReplicas answers a workload that is down whenever one pod is. how ends the sentence that asks for two replicas.
func MoreReplicas(s *observe.State, w *observe.Workload, how string) Remedy {
	claim := singleUserClaim(s, w)
	switch {
	case w.Object.Is(kube.KindDaemonSet):
		return Advise("A DaemonSet has one pod on each node. Have it select more nodes, in more than one zone.")
	case w.Object.Is(kube.KindJob):
		return Advise("Let the Job finish first.")
	case w.Object.Is(kube.KindPod):
		return Advise("Put it under a Deployment, and run two replicas or more" + how + ".")
	case claim != nil:
		return Advise(fmt.Sprintf("A second replica could not share the claim %s between nodes. Plan for the gap, "+
			"or use ReadWriteMany storage or a StatefulSet whose members replicate their data.", claim.Name))
	case w.Object.Is(kube.KindStatefulSet):
		return Advise("Run two replicas or more" + how + ", if its members replicate their data.")
	}
	return Advise("Run two replicas or more" + how + ".").By(measure.AddReplica{Workload: w.Object})
}

// OfRecreation explains the loss of ready pods by a workload that was deleted with its pods, and created again.
func OfRecreation(w *observe.Workload) Cause {
	c := Cause{Chain: Chain(w.Object), Message: "it was deleted and created again, and its pods with it"}
	c.Remedy = Advise("Update it in place. " +
		"If a field cannot change, bring up a second one under a new name before deleting this one.")
	if w.Object.Is(kube.KindStatefulSet) { // under a new name it would not find its claims
		c.Remedy = Advise("Update it in place. If a field cannot change, " +
			"delete it with --cascade=orphan, which keeps its pods and claims, and create it again.")
	}
	return c
}

// OfDipInUpdate explains the loss of ready pods while a workload went from old to w. s is the state at the end.
func OfDipInUpdate(s *observe.State, old, w *observe.Workload) Cause {
	c := Cause{Chain: Chain(w.Object)}
	switch {
	case w.Object.Is(kube.KindDaemonSet) && leftAllItsNodes(old, w):
		c.Message = "it leaves the nodes that it no longer selects at once, whatever its updateStrategy"
		c.Remedy = Advise("Select the old nodes and the new ones first, and drop the old ones in a second change.")
		return c
	case w.Recreates:
		c.Message = "its Recreate strategy stops every pod before it starts a new one"
	case old.Desired == 1:
		c.Message = "its only pod is stopped before the new one is ready"
	default:
		c.Message = "its rolling update stops old pods before new ones are ready"
	}
	c.Remedy = gentlerUpdate(s, w)
	return c
}

// leftAllItsNodes reports whether w has pods, and none of them is on a node where old had one.
func leftAllItsNodes(old, w *observe.Workload) bool {
	isOnOldNode := func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(old.Pods, func(o *corev1.Pod) bool { return o.Spec.NodeName == pod.Spec.NodeName })
	}
	isPlaced := func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }
	return slices.ContainsFunc(w.Pods, isPlaced) && !slices.ContainsFunc(w.Pods, isOnOldNode)
}

// gentlerUpdate says how a workload keeps more of its pods through an update.
func gentlerUpdate(s *observe.State, w *observe.Workload) Remedy {
	claim, scarce := singleUserClaim(s, w), scarceNeed(w)
	switch {
	case w.Object.Is(kube.KindDaemonSet) && scarce != "":
		return Advise("Keep updateStrategy.rollingUpdate.maxUnavailable at 1. " +
			"With a surge, the new pod would wait for " + scarce + " that the old one holds.")
	case w.Object.Is(kube.KindDaemonSet):
		return Advise("Set updateStrategy.rollingUpdate to maxSurge: 1 and maxUnavailable: 0, " +
			"if two of its pods can run on one node. Otherwise keep maxUnavailable at 1.")
	case claim != nil:
		return Advise(fmt.Sprintf("Plan for the gap. The old pod must stop first, since it holds the claim %s, "+
			"which nodes cannot share.", claim.Name))
	case w.Object.Is(kube.KindStatefulSet) && w.Desired == 1:
		return Advise("A StatefulSet stops a pod before it starts its successor. " +
			"Plan for the gap, or run two replicas or more, if its members replicate their data.")
	case w.Object.Is(kube.KindStatefulSet):
		return Advise("Set updateStrategy.type to RollingUpdate, and keep its maxUnavailable at 1.")
	case !w.Object.Is(kube.KindDeployment):
		return Advise("Use a Deployment, which starts new pods before it stops old ones.")
	case w.Recreates && scarce != "":
		return Advise("Plan for the gap. A rolling update works only if one more pod would find " + scarce +
			" that is free, and two versions can run side by side.")
	}
	remedy := Advise("Lower rollingUpdate.maxUnavailable; 0 is safest, and needs room for the surge.")
	if w.Recreates {
		remedy = Advise("Set strategy.type to RollingUpdate, if two versions can run side by side.")
	} else if w.Desired == 1 {
		remedy = Advise("Run two replicas or more, or roll with maxSurge: 1 and maxUnavailable: 0.")
	}
	if scarce != "" {
		remedy = remedy.Or("One more pod then needs " + scarce + " that is free, or the rollout waits for ever.")
	}
	return remedy
}

// scarceNeed names something that w's pods need and that a node has few of, or returns "".
func scarceNeed(w *observe.Workload) string {
	pod := &corev1.Pod{Spec: *w.Spec()}
	if pod.Spec.HostNetwork || len(schedulerutil.GetHostPorts(pod)) > 0 {
		return "a host port"
	}
	needsDevice := len(pod.Spec.ResourceClaims) > 0
	for name := range requestsOf(pod) {
		needsDevice = needsDevice || v1helper.IsExtendedResourceName(name)
	}
	if needsDevice {
		return "a device"
	}
	return ""
}

// BudgetRemedy answers a PodDisruptionBudget that lets none of a workload's pods go, though all are ready.
func BudgetRemedy(s *observe.State, workload, budget kube.Ref) Remedy {
	loosen := fmt.Sprintf("maxUnavailable: 1 on %s as its only limit, which lets it run one pod short.", budget)
	w := s.Workload(workload)
	switch {
	case w == nil:
		return Advise("Have its operator move the pod, or change the budget in the resource that defines it.")
	// Only minAvailable as a number works for pods whose controller has no scale subresource.
	case w.Object.Is(kube.KindJob):
		return Advise(fmt.Sprintf("Let the Job finish first, or lower minAvailable on %s.", budget))
	case w.Object.Is(kube.KindPod, kube.KindDaemonSet):
		return Advise(fmt.Sprintf("Start another such pod on another node, or lower minAvailable on %s.", budget))
	case singleUserClaim(s, w) != nil || allowsNone(s, budget):
		return Advise("Set " + loosen)
	}
	return Advise(fmt.Sprintf("Add a replica to %s, or set %s", workload, loosen)).
		By(measure.AddReplica{Workload: workload})
}

// allowsNone reports whether a PodDisruptionBudget lets no pod go, however many replicas there are.
func allowsNone(s *observe.State, budget kube.Ref) bool {
	pdb := observe.Find(s.PDBs, budget.Namespace, budget.Name)
	if pdb == nil {
		return false
	}
	if limit := pdb.Spec.MaxUnavailable; limit != nil {
		return limit.String() == "0" || limit.String() == "0%"
	}
	return pdb.Spec.MinAvailable != nil && pdb.Spec.MinAvailable.String() == "100%"
}

// HeldRolloutRemedy answers a rollout that waits by design.
func HeldRolloutRemedy(w *observe.Workload) Remedy {
	switch {
	case w.Object.Is(kube.KindDeployment):
		return Remedy{Command: Command{Verb: "rollout resume", Object: w.Object}}
	case partitionOf(w) > 0:
		return Advise("Lower the partition when the other pods are to be updated. Deleting them does not do it.")
	}
	return Advise("Delete its pods one at a time when they are to be updated.")
}
