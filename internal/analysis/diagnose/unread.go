package diagnose

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// runsPods has the kinds whose objects are, or stand for, pods.
var runsPods = []kube.Kind{kube.KindPod, kube.KindDeployment, kube.KindReplicaSet, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindJob, kube.KindCronJob, kube.KindReplicationController}

// unread names what the change touches and the copy lacks. That is decisive where it makes the answer worthless.
func (j *judge) unread() {
	if excuse := j.unreadReleases(); excuse != "" {
		j.blind(report.BlindSpot{Summary: excuse, Decisive: true})
	}
	needs := func(object kube.Ref, what, namespace string, kinds ...kube.Kind) {
		for _, kind := range kinds {
			if gap, ok := j.Gaps.ForKind(kind, namespace); ok && (gap.Cause != snapshot.NoneInDump || kind == kube.KindPodDisruptionBudget) {
				j.blind(report.BlindSpot{Object: object, Summary: what, Cause: gap.String(), Decisive: gap.Cause != snapshot.NoneInDump})
			}
		}
	}
	for _, q := range j.Change.Requests() {
		switch o := q.Object; {
		case q.Action == "":
		case o.Is(kube.KindNode):
			needs(o, "What becomes of a node's pods cannot be told without every node and pod.", "", kube.KindNode, kube.KindPod)
		case q.Action == report.Evicted:
			needs(o, "A disruption budget may refuse its eviction.", o.Namespace, kube.KindPodDisruptionBudget)
		case q.Action == report.Deleted && o.Is(kube.KindNamespace):
			needs(o, "What goes with it is not all known.", o.Name, kube.KindPod, kube.KindPersistentVolumeClaim)
			j.unreadContents(o)
		case q.Action == report.Deleted && o.Is(kube.KindCustomResourceDefinition):
			if gap, ok := j.Gaps.ForResource(schema.ParseGroupResource(o.Name), ""); ok {
				j.blind(report.BlindSpot{Object: o, Summary: "The objects that go with it are not known.", Cause: gap.String(), Decisive: true})
			}
		case o.Is(runsPods...) && !j.Change.Did(report.Created, namespaceOf(o)):
			needs(o, "What it runs now is not known.", o.Namespace, o.GroupKind(), kube.KindPod)
		default:
			if gap, ok := j.Gaps.ForResource(q.Resource, o.Namespace); ok && gap.Cause != snapshot.NoneInDump {
				j.blind(report.BlindSpot{Object: o, Summary: "What it holds in the source, if it is there, is not known.", Cause: gap.String()})
			}
			if o.Namespace != "" && !j.Change.Did(report.Created, namespaceOf(o)) {
				needs(o, "The pods that may depend on it are not known.", o.Namespace, kube.KindPod)
			} else if gap, ok := j.Gaps.ForUnreadKind(kube.KindPod, ""); ok && o.Namespace == "" && !o.Is(kube.KindNamespace) {
				j.blind(report.BlindSpot{Object: o, Summary: "It bears on all namespaces, and not all their pods are known.", Cause: gap.String(), Decisive: len(gap.ReadIn) == 0})
			}
		}
	}
	j.ended(func(workload kube.Ref, _ observe.PodEvent) {
		if j.Before.Workload(workload) == nil {
			needs(workload, "Its pods were not replaced, since it is not in the copy.", workload.Namespace, workload.GroupKind())
		}
	})
	for _, claim := range j.Before.PVCs {
		now := observe.Find(j.After.PVCs, claim.Namespace, claim.Name)
		deleted := now == nil || now.UID != claim.UID || now.DeletionTimestamp != nil && claim.DeletionTimestamp == nil
		if claim.Status.Phase == corev1.ClaimBound && deleted && !j.isEphemeral(claim) {
			needs(kube.KindPersistentVolumeClaim.Of(claim), "Whether its data goes with it is not known.", "", kube.KindPersistentVolume)
		}
	}
	j.unreadLimits()
	j.unlistedKinds()
}

// unreadContents names the kinds that a deleted namespace may hold besides what was seen.
func (j *judge) unreadContents(namespace kube.Ref) {
	var unread []string
	for _, gap := range j.Gaps {
		if gap.Namespaced && gap.Cause != snapshot.NoneInDump && !slices.Contains(gap.ReadIn, namespace.Name) {
			unread = append(unread, gap.Name())
		}
	}
	if len(unread) > 0 {
		j.blind(report.BlindSpot{Object: namespace, Summary: "It may also hold these, which were not read and may have finalizers: " + textfmt.Some(unread, 6) + "."})
	}
}

// unreadLimits names what could have kept the change's new pods from running.
func (j *judge) unreadLimits() {
	for _, pod := range j.After.Pods {
		if old := observe.Find(j.Before.Pods, pod.Namespace, pod.Name); old != nil && old.UID == pod.UID || !j.Change.Wrote(j.After.WorkloadOf(pod)) {
			continue
		}
		for _, kind := range []kube.Kind{kube.KindNode, kube.KindPod} {
			if gap, ok := j.Gaps.ForUnreadKind(kind, ""); ok {
				j.blind(report.BlindSpot{Summary: "Whether the nodes have room for new pods is not known.", Cause: gap.String()})
				break
			}
		}
		var unread []string
		for _, kind := range []kube.Kind{kube.KindResourceQuota, kube.KindLimitRange, kube.KindHorizontalPodAutoscaler} {
			if gap, ok := j.Gaps.ForUnreadKind(kind, pod.Namespace); ok {
				unread = append(unread, gap.Name())
			}
		}
		if len(unread) > 0 {
			j.blind(report.BlindSpot{Summary: "These were not read, and may bear on the new pods: " + strings.Join(unread, ", ") + "."})
		}
	}
}
