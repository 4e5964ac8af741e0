package rules

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() { register(Rule{Name: "unreadkinds", Serves: onlyRehearsal, BlindSpots: unreadKinds}) }

// runsPods has the kinds whose objects are pods, or stand for pods.
var runsPods = []kube.Kind{
	kube.KindPod, kube.KindDeployment, kube.KindReplicaSet, kube.KindStatefulSet, kube.KindDaemonSet,
	kube.KindJob, kube.KindCronJob, kube.KindReplicationController,
}

// unreadKinds notes what the change touches and the copy lacks. That is decisive where it makes the answer worthless.
func unreadKinds(e *evidence.Case) []BlindSpot {
	if len(e.Gaps) == 0 {
		return nil
	}
	var spots []BlindSpot
	for _, q := range e.Change.Requests() {
		if q.Action != "" {
			spots = append(spots, unreadForWrite(e, q)...)
		}
	}
	return slices.Concat(spots, unreadVolumes(e), unreadForNewPods(e))
}

// needsKinds returns a blind spot about object for each of the kinds that was not read in namespace.
// A kind that a dump has none of is taken to have no objects. Only for PodDisruptionBudgets is that worth a note.
func needsKinds(e *evidence.Case, object kube.Ref, summary, namespace string, kinds ...kube.Kind) []BlindSpot {
	var spots []BlindSpot
	for _, kind := range kinds {
		gap, found := e.Gaps.ForKind(kind, namespace)
		unread := found && gap.Cause != snapshot.NoneInDump
		if unread || found && kind == kube.KindPodDisruptionBudget {
			spots = append(spots, BlindSpot{Object: object, Summary: summary, Detail: gap.String(), Decisive: unread})
		}
	}
	return spots
}

func unreadForWrite(e *evidence.Case, q change.Request) []BlindSpot {
	object := q.Object
	inNewNamespace := e.Change.Did(report.Created, graph.NamespaceOf(object))
	switch {
	case object.Is(kube.KindNode):
		const summary = "What becomes of a node's pods cannot be told without every node and pod."
		return needsKinds(e, object, summary, "", kube.KindNode, kube.KindPod)
	case q.Action == report.Evicted:
		const summary = "A PodDisruptionBudget may refuse its eviction."
		return needsKinds(e, object, summary, object.Namespace, kube.KindPodDisruptionBudget)
	case q.Action == report.Deleted && object.Is(kube.KindNamespace):
		return unreadInNamespace(e, object)
	case q.Action == report.Deleted && object.Is(kube.KindCustomResourceDefinition):
		return unreadOfDefinition(e, object)
	case object.Is(runsPods...) && !inNewNamespace:
		const summary = "What it runs now is not known."
		return needsKinds(e, object, summary, object.Namespace, object.GroupKind(), kube.KindPod)
	}
	var spots []BlindSpot
	if gap, found := e.Gaps.ForResource(q.Resource, object.Namespace); found && gap.Cause != snapshot.NoneInDump {
		const summary = "What it holds in the source, if it is there, is not known."
		spots = append(spots, BlindSpot{Object: object, Summary: summary, Detail: gap.String()})
	}
	if object.Namespace != "" && !inNewNamespace {
		const summary = "The pods that may depend on it are not known."
		return append(spots, needsKinds(e, object, summary, object.Namespace, kube.KindPod)...)
	}
	gap, podsUnread := e.Gaps.ForUnreadKind(kube.KindPod, "")
	if podsUnread && object.Namespace == "" && !object.Is(kube.KindNamespace) {
		spots = append(spots, BlindSpot{
			Object:   object,
			Summary:  "It bears on all namespaces, and not all their pods are known.",
			Detail:   gap.String(),
			Decisive: len(gap.ReadIn) == 0,
		})
	}
	return spots
}

// unreadInNamespace notes the kinds that a deleted namespace may hold besides what was seen.
func unreadInNamespace(e *evidence.Case, namespace kube.Ref) []BlindSpot {
	const summary = "What goes with it is not all known."
	spots := needsKinds(e, namespace, summary, namespace.Name, kube.KindPod, kube.KindPersistentVolumeClaim)
	var unread []string
	for _, gap := range e.Gaps {
		if gap.Namespaced && gap.Cause != snapshot.NoneInDump && !slices.Contains(gap.ReadIn, namespace.Name) {
			unread = append(unread, gap.Name())
		}
	}
	if len(unread) > 0 {
		const mayHold = "It may also hold these, which were not read and may have finalizers: "
		spots = append(spots, BlindSpot{Object: namespace, Summary: mayHold + textfmt.Some(unread, 6) + "."})
	}
	return spots
}

func unreadOfDefinition(e *evidence.Case, definition kube.Ref) []BlindSpot {
	gap, found := e.Gaps.ForResource(schema.ParseGroupResource(definition.Name), "")
	if !found {
		return nil
	}
	const summary = "The objects that go with it are not known."
	return []BlindSpot{{Object: definition, Summary: summary, Detail: gap.String(), Decisive: true}}
}

// unreadVolumes notes the deleted claims whose volumes, and so whose reclaim policies, were not read.
func unreadVolumes(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	for _, claim := range e.Before.PVCs {
		now := observe.Find(e.After.PVCs, claim.Namespace, claim.Name)
		deleted := now == nil || now.UID != claim.UID || now.DeletionTimestamp != nil && claim.DeletionTimestamp == nil
		if deleted && claim.Status.Phase == corev1.ClaimBound && !isEphemeralClaim(e, claim) {
			const summary = "Whether its data goes with it is not known."
			ref := kube.KindPersistentVolumeClaim.Of(claim)
			spots = append(spots, needsKinds(e, ref, summary, "", kube.KindPersistentVolume)...)
		}
	}
	return spots
}

// unreadForNewPods notes what could have kept the change's new pods from running.
func unreadForNewPods(e *evidence.Case) []BlindSpot {
	var namespaces []string
	for _, pod := range e.After.Pods {
		if !e.Change.Wrote(e.After.WorkloadOf(pod)) {
			continue
		}
		if old := observe.Find(e.Before.Pods, pod.Namespace, pod.Name); old == nil || old.UID != pod.UID {
			namespaces = append(namespaces, pod.Namespace)
		}
	}
	if len(namespaces) == 0 {
		return nil
	}
	var spots []BlindSpot
	if gaps := unreadAmong(e, "", kube.KindNode, kube.KindPod); len(gaps) > 0 {
		const summary = "Whether the nodes have room for new pods is not known."
		spots = append(spots, BlindSpot{Summary: summary, Detail: gaps[0].String()})
	}
	for _, namespace := range slices.Compact(namespaces) {
		gaps := unreadAmong(e, namespace, kube.KindResourceQuota, kube.KindLimitRange, kube.KindHorizontalPodAutoscaler)
		if len(gaps) > 0 {
			names := strings.Join(textfmt.Each(gaps, snapshot.Gap.Name), ", ")
			summary := "These were not read, and may bear on the new pods: " + names + "."
			spots = append(spots, BlindSpot{Summary: summary})
		}
	}
	return spots
}

func unreadAmong(e *evidence.Case, namespace string, kinds ...kube.Kind) []snapshot.Gap {
	var gaps []snapshot.Gap
	for _, kind := range kinds {
		if gap, unread := e.Gaps.ForUnreadKind(kind, namespace); unread {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}
