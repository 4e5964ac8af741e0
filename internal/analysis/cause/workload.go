package cause

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
)

// OfWorkload says why w does not have all its pods, from the pod that tells the most.
func OfWorkload(s *observe.State, w *observe.Workload) Cause {
	newestFirst := slices.Clone(w.Pods)
	slices.SortStableFunc(newestFirst, func(a, b *corev1.Pod) int {
		return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
	})
	vague := Cause{
		Chain:     Chain(w.Object),
		Message:   fmt.Sprintf("%d of %d pods are available", w.Available, w.Desired),
		Transient: true,
	}
	var waiting *Cause // a pod that waits for its own rollout, unless another new pod holds that up
	for _, pod := range newestFirst {
		if podutil.IsPodTerminal(pod) {
			continue
		}
		c := OfPod(s, pod)
		if c.Transient {
			if !kube.IsServing(pod) {
				vague = c.FromWorkload(w)
			}
			continue
		}
		deadlocked, waitsForOwnPods := ofOwnPods(s, w, c)
		switch {
		case waitsForOwnPods && !hasStartingPod(s, w, pod):
			return deadlocked.FromWorkload(w)
		case waitsForOwnPods:
			waiting = cmp.Or(waiting, &c)
		case waiting == nil || !isOutdated(s, w, pod):
			return ofOutdatedPod(s, w, c).FromWorkload(w)
		}
	}
	if waiting != nil {
		return waiting.FromWorkload(w)
	}
	if c, refused := failedCreate(s, w); refused {
		if !hasStartingPod(s, w, nil) {
			c, _ = ofOwnPods(s, w, c)
		}
		return c
	}
	for _, pod := range newestFirst {
		if pod.Status.Phase == corev1.PodFailed {
			return OfPod(s, pod).FromWorkload(w)
		}
	}
	return vague
}

// FromWorkload leads the cause of one of w's pods back to w, and to its CronJob if it has one.
func (c Cause) FromWorkload(w *observe.Workload) Cause {
	if replicaSet := kube.ControllerOf(c.Pod); !replicaSet.IsZero() && w.Object.Is(kube.KindDeployment) {
		c = c.fromLinks(Link{Object: replicaSet, Short: true})
	}
	if w.Object.Is(kube.KindPod) {
		c.Chain = c.Chain[1:]
	}
	return c.From(graph.TopOwner(w), w.Object)
}

// failedCreate explains a controller whose pods the API server refuses.
func failedCreate(s *observe.State, w *observe.Workload) (Cause, bool) {
	if w.RolledOut {
		return Cause{}, false
	}
	c := Cause{Chain: Chain(graph.TopOwner(w), w.Object), Reason: upstream.ReasonFailedCreate}
	if event := s.Warning(w.Source.GetUID(), WithReason(upstream.ReasonFailedCreate)); event != nil {
		c.Message = event.Message
	}
	for _, rs := range observe.InNamespace(s.ReplicaSets, w.Object.Namespace) {
		if !metav1.IsControlledBy(rs, w.Source) {
			continue
		}
		for _, condition := range rs.Status.Conditions {
			if condition.Type == appsv1.ReplicaSetReplicaFailure {
				c.Chain = []Link{{Object: w.Object}, {Object: kube.KindReplicaSet.Of(rs), Short: true}}
				c.Message = condition.Message
			}
		}
	}
	if c.Message == "" {
		return Cause{}, false
	}
	c.Missing = upstream.MissingObject(w.Object.Namespace, c.Message)
	c.Remedy = RefusalRemedy(c.Message)
	if lacking := upstream.RequestsThatQuotaNeeds(c.Message); len(lacking) > 0 {
		c.Remedy = c.Remedy.By(measure.SetRequests{Workload: graph.TopOwner(w), Resources: lacking})
	}
	return c, true
}

// SelectsNoNode explains a DaemonSet that wants no pods.
func SelectsNoNode(w *observe.Workload) Cause {
	constraints := "its affinity and tolerations"
	if selector := w.Template.Spec.NodeSelector; len(selector) > 0 {
		constraints = fmt.Sprintf("its nodeSelector (%s), affinity and tolerations", labels.Set(selector))
	}
	return Cause{
		Chain:   Chain(w.Object),
		Message: "no node matches " + constraints + ", so it has no pods",
		Remedy:  Advise("Restore spec.template.spec.nodeSelector, or label and untaint the nodes first."),
	}
}

// OfRemovedPod says who told one of w's pods to go.
func OfRemovedPod(w *observe.Workload, pod *corev1.Pod) Cause {
	c := Cause{
		Chain:   []Link{{Object: kube.KindPod.Of(pod), Short: true, Node: pod.Spec.NodeName}},
		Pod:     pod,
		Message: "it was deleted",
		Remedy:  Advise("Take its pods down one at a time. Deleting a pod ignores PodDisruptionBudgets."),
	}
	if w.Object.Is(kube.KindDeployment, kube.KindStatefulSet, kube.KindDaemonSet) && !w.Recreates {
		c.Remedy = Advise("Take its pods down one at a time; kubectl rollout restart does that. " +
			"Deleting a pod ignores PodDisruptionBudgets.")
	}
	if _, disruption := podutil.GetPodCondition(&pod.Status, corev1.DisruptionTarget); disruption != nil {
		c.Reason, c.Message = disruption.Reason, disruption.Message
		c.Remedy = disruptionRemedy(w, disruption.Reason)
	}
	return c.FromWorkload(w)
}

func disruptionRemedy(w *observe.Workload, reason string) Remedy {
	switch reason {
	case upstream.ReasonEvictionAPI:
		return Advise("Add a PodDisruptionBudget with maxUnavailable: 1, so that a drain waits for each replacement, " +
			"and spread the replicas over nodes.").By(measure.AddBudget{Workload: w.Object})
	case corev1.PodReasonPreemptionByScheduler:
		return Advise("Make room for the pods of higher priority, lower their priority, " +
			"or give it preemptionPolicy: Never.")
	}
	return Advise("Spread the replicas over nodes, and drain a node before tainting or deleting it. " +
		"Only a drain honours PodDisruptionBudgets.")
}
