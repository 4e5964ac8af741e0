package rules

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has what the rules about outages and lost capacity share: which workloads lost ready pods, and why.

// dippedWorkload is a workload that was serving and was meant to go on, and whose number of ready pods fell.
type dippedWorkload struct {
	*observe.Workload
	old *observe.Workload
	// wentDown is set if it had no ready pod at some time. outage says when.
	wentDown bool
	outage   observe.Dip
}

// dippedWorkloads leaves out the workloads that a wider outage speaks for: that of pod traffic, or that of DNS.
func dippedWorkloads(e *evidence.Case) []dippedWorkload {
	spokenFor := sets.New(slices.Collect(maps.Keys(lostAgents(e)))...)
	for _, dns := range downDNSServices(e) {
		if dns.lostItsWorkload(e) {
			spokenFor.Insert(dns.backends...)
		}
	}
	var dipped []dippedWorkload
	for _, old := range e.Before.Workloads {
		ready, w := e.History.Ready[old.Object], e.After.Workload(old.Object)
		wasServing := old.Ready > 0 && !old.Task && !old.Object.Is(kube.KindPod)
		remains := w != nil && w.Source.GetDeletionTimestamp() == nil
		if !wasServing || !remains || ready.Lowest() >= old.Ready {
			continue
		}
		isNotNeeded := askedAway(e, old.Object) || goesWithNodes(e, w) || lostOnlyDeletedNodes(e, old, w)
		if isNotNeeded || spokenFor.Has(old.Object) {
			continue
		}
		outage, wentDown := ready.Below(1, e.After.At)
		dipped = append(dipped, dippedWorkload{Workload: w, old: old, wentDown: wentDown, outage: outage})
	}
	return dipped
}

func downWorkloads(e *evidence.Case) []dippedWorkload {
	return kube.Filter(dippedWorkloads(e), func(w dippedWorkload) bool { return w.wentDown })
}

// goesWithNodes reports whether w is a DaemonSet that lacks only the pods of nodes that the change took down.
// Nothing needs those pods.
func goesWithNodes(e *evidence.Case, w *observe.Workload) bool {
	if !w.Object.Is(kube.KindDaemonSet) || !e.Change.TookDownNodes() {
		return false
	}
	for _, pod := range w.Pods {
		node := e.After.Node(pod.Spec.NodeName)
		if node == nil {
			return false
		}
		downOnPurpose := !observe.IsNodeReady(node) && e.Change.TookDown(node.Name)
		if !kube.IsServing(pod) && !downOnPurpose {
			return false
		}
	}
	return true
}

// lostOnlyDeletedNodes reports whether w is a DaemonSet whose pods all still serve, but for those of deleted nodes.
func lostOnlyDeletedNodes(e *evidence.Case, old, w *observe.Workload) bool {
	isOnDeletedNode := func(pod *corev1.Pod) bool {
		node := e.After.Node(pod.Spec.NodeName)
		return pod.Spec.NodeName != "" && (node == nil || node.DeletionTimestamp != nil)
	}
	if !w.Object.Is(kube.KindDaemonSet) || !w.RolledOut || !slices.ContainsFunc(old.Pods, isOnDeletedNode) {
		return false
	}
	return !slices.ContainsFunc(old.Pods, func(pod *corev1.Pod) bool {
		now := observe.Find(e.After.Pods, pod.Namespace, pod.Name)
		return kube.IsServing(pod) && !isOnDeletedNode(pod) && (now == nil || !kube.IsServing(now))
	})
}

// causeOfDip explains a loss of ready pods that has passed.
func causeOfDip(e *evidence.Case, old, w *observe.Workload, dip observe.Dip) cause.Cause {
	for _, pod := range old.Pods {
		if kube.IsServing(pod) && e.Change.PoweredOff(pod.Spec.NodeName) {
			return diedWithNode(e.Before, old, pod)
		}
	}
	if cut, found := undercutOf(e, old); found && !w.Recreates {
		return cut.cause()
	}
	if old.Source.GetUID() != w.Source.GetUID() && !slices.Contains(e.History.Orphaning, w.Object) {
		return cause.OfRecreation(w)
	}
	if w.NewTemplateSince(old) {
		return cause.OfDipInUpdate(e.After, old, w)
	}
	var began *corev1.Pod // the pod whose going began the dip
	for _, removed := range e.History.Ended[w.Object] {
		if removed.At.Sub(dip.From) <= time.Second {
			began = removed.Pod
		}
	}
	if began == nil {
		return causeAtEnd(&e.Observation, w)
	}
	c := cause.OfRemovedPod(w, began)
	if c.Reason == "" && e.Change.Wrote(w.Object) {
		return replicasFellToDefault(old)
	}
	if old.Desired == 1 {
		c.Remedy = cause.MoreReplicas(e.After, w, ", under a PodDisruptionBudget")
	}
	return c
}

func diedWithNode(s *observe.State, w *observe.Workload, pod *corev1.Pod) cause.Cause {
	return cause.Cause{
		Chain:   []cause.Link{{Object: w.Object}, cause.PodLink(pod), cause.NodeLink(pod.Spec.NodeName)},
		Message: "the node is down, and its pods are replaced only when their toleration of that runs out",
		Remedy:  cause.MoreReplicas(s, w, ", and spread them over nodes and zones with topologySpreadConstraints"),
	}
}

func replicasFellToDefault(old *observe.Workload) cause.Cause {
	return cause.Cause{
		Chain: cause.Chain(old.Object),
		Message: fmt.Sprintf(
			"the command gives no spec.replicas, so the field fell from %d to its default of 1", old.Desired),
		Remedy: cause.Remedy{
			Advice: fmt.Sprintf("Keep replicas: %d in the manifest.", old.Desired),
			Alternative: "To hand the count to an autoscaler, first run kubectl apply set-last-applied " +
				"with the new manifest, so that apply does not remove the field.",
		}.By(measure.KeepReplicas{Workload: old.Object, Dropped: true}),
	}
}

// causeOfAbsence says why a workload that the cluster depends on is not doing its job.
func causeOfAbsence(e *evidence.Case, workload kube.Ref) cause.Cause {
	old, w := e.Before.Workload(workload), e.After.Workload(workload)
	because := func(message, advice string) cause.Cause {
		return cause.Cause{Chain: cause.Chain(workload), Message: message, Remedy: cause.Advise(advice)}
	}
	switch {
	case w == nil:
		return because("it was deleted", "Keep it, or bring up its replacement first.")
	case w.Desired == 0 && workload.Is(kube.KindDaemonSet):
		return cause.SelectsNoNode(w)
	case w.Desired == 0:
		return because("it was scaled to zero", "Keep at least one replica, and better two.")
	case !w.RolledOut || old == nil:
		return causeAtEnd(&e.Observation, w)
	case workload.Is(kube.KindDaemonSet) && w.Desired < old.Desired:
		return because(
			"those nodes no longer match its nodeSelector, affinity and tolerations, so its pods there were deleted",
			"Make it match every node again.")
	}
	dip, _ := e.History.Ready[workload].Below(1, e.After.At)
	return causeOfDip(e, old, w, dip)
}
