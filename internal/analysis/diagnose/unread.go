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
)

// runsPods has the kinds whose objects are, or stand for, pods.
var runsPods = []string{"Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob", "ReplicationController"}

// unread names what the change touches and the copy lacks. That is decisive where it makes the answer worthless.
func (j *judge) unread() {
	if excuse := j.unreadReleases(); excuse != "" {
		j.blind(report.BlindSpot{Summary: excuse, Decisive: true})
	}
	needs := func(object kube.Ref, what, namespace string, kinds ...string) {
		for _, kind := range kinds {
			if gap, ok := j.Gaps.OfKind(kind, namespace); ok && (gap.Cause != snapshot.Absent || kind == "PodDisruptionBudget") {
				j.blind(report.BlindSpot{Object: object, Summary: what, Cause: gap.String(), Decisive: gap.Cause != snapshot.Absent})
			}
		}
	}
	for _, q := range j.Change.Requests {
		switch o := q.Object; {
		case q.Action == "":
		case o.Kind == "Node":
			needs(o, "What becomes of a node's pods cannot be told without every node and pod.", "", "Node", "Pod")
		case q.Action == report.Evicted:
			needs(o, "A disruption budget may refuse its eviction.", o.Namespace, "PodDisruptionBudget")
		case q.Action == report.Deleted && o.Kind == "Namespace":
			needs(o, "What goes with it is not all known.", o.Name, "Pod", "PersistentVolumeClaim")
			j.unreadContents(o)
		case q.Action == report.Deleted && o.Kind == "CustomResourceDefinition":
			if gap, ok := j.Gaps.Of(schema.ParseGroupResource(o.Name), ""); ok {
				j.blind(report.BlindSpot{Object: o, Summary: "The objects that go with it are not known.", Cause: gap.String(), Decisive: true})
			}
		case slices.Contains(runsPods, o.Kind) && !j.Change.Did(report.Created, namespaceOf(o)):
			needs(o, "What it runs now is not known.", o.Namespace, o.Kind, "Pod")
		default:
			if gap, ok := j.Gaps.Of(q.Resource, o.Namespace); ok && gap.Cause != snapshot.Absent {
				j.blind(report.BlindSpot{Object: o, Summary: "What it holds in the source, if it is there, is not known.", Cause: gap.String()})
			}
			if o.Namespace != "" && !j.Change.Did(report.Created, namespaceOf(o)) {
				needs(o, "The pods that may depend on it are not known.", o.Namespace, "Pod")
			} else if gap, ok := j.Gaps.Unread("Pod", ""); ok && o.Namespace == "" && o.Kind != "Namespace" {
				j.blind(report.BlindSpot{Object: o, Summary: "It bears on all namespaces, and not all their pods are known.", Cause: gap.String(), Decisive: len(gap.ReadIn) == 0})
			}
		}
	}
	j.ended(func(workload kube.Ref, _ observe.PodEvent) {
		if j.Before.Workload(workload) == nil {
			needs(workload, "Its pods were not replaced, since it is not in the copy.", workload.Namespace, workload.Kind)
		}
	})
	for _, claim := range j.Before.Claims {
		now := observe.Find(j.After.Claims, claim.Namespace, claim.Name)
		deleted := now == nil || now.UID != claim.UID || now.DeletionTimestamp != nil && claim.DeletionTimestamp == nil
		if claim.Status.Phase == corev1.ClaimBound && deleted && !j.isEphemeral(claim) {
			needs(kube.RefOf("PersistentVolumeClaim", claim), "Whether its data goes with it is not known.", "", "PersistentVolume")
		}
	}
	j.unreadLimits()
	j.unlistedKinds()
}

// unreadContents names the kinds that a deleted namespace may hold besides what was seen.
func (j *judge) unreadContents(namespace kube.Ref) {
	var unread []string
	for _, gap := range j.Gaps {
		if gap.Namespaced && gap.Cause != snapshot.Absent && !slices.Contains(gap.ReadIn, namespace.Name) {
			unread = append(unread, gap.Name())
		}
	}
	if len(unread) > 0 {
		j.blind(report.BlindSpot{Object: namespace, Summary: "It may also hold these, which were not read and may have finalizers: " + report.Some(unread, 6) + "."})
	}
}

// unreadLimits names what could have kept the change's new pods from running.
func (j *judge) unreadLimits() {
	for _, pod := range j.After.Pods {
		if old := observe.Find(j.Before.Pods, pod.Namespace, pod.Name); old != nil && old.UID == pod.UID || !j.Change.Wrote(j.After.WorkloadOf(pod)) {
			continue
		}
		for _, kind := range []string{"Node", "Pod"} {
			if gap, ok := j.Gaps.Unread(kind, ""); ok {
				j.blind(report.BlindSpot{Summary: "Whether the nodes have room for new pods is not known.", Cause: gap.String()})
				break
			}
		}
		var unread []string
		for _, kind := range []string{"ResourceQuota", "LimitRange", "HorizontalPodAutoscaler"} {
			if gap, ok := j.Gaps.Unread(kind, pod.Namespace); ok {
				unread = append(unread, gap.Name())
			}
		}
		if len(unread) > 0 {
			j.blind(report.BlindSpot{Summary: "These were not read, and may bear on the new pods: " + strings.Join(unread, ", ") + "."})
		}
	}
}
