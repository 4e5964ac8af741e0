package diagnose

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/observe"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/snapshot"
)

// gap returns what certainly keeps a kind from being known in a namespace.
func (c *Case) gap(kind, namespace string) (snapshot.Gap, bool) {
	gap, ok := c.Gaps.OfKind(kind, namespace)
	return gap, ok && gap.Cause != snapshot.Absent
}

// blind notes a blind spot, unless there is one that says the same.
func (j *judge) blind(spot report.BlindSpot) {
	if !slices.ContainsFunc(j.BlindSpots, func(b report.BlindSpot) bool { return b.Summary == spot.Summary && b.Cause == spot.Cause }) {
		j.BlindSpots = append(j.BlindSpots, spot)
	}
}

// unreadCause says how something that was not read may be all that is behind a failure.
func (j *judge) unreadCause(why cause) string {
	if gap, ok := j.gap(why.missing.Kind, why.missing.Namespace); ok && !j.Change.Wrote(why.missing) {
		return fmt.Sprintf("It waits for %s, which may well be there. %s", why.missing, gap)
	}
	if gap, ok := j.gap("Node", ""); ok && why.reason == corev1.PodReasonUnschedulable {
		return "Its pods find no node, but only the nodes that pods run on are known. " + gap.String()
	}
	for _, kind := range []string{"PriorityClass", "RuntimeClass", "StorageClass"} {
		if gap, ok := j.gap(kind, ""); ok && strings.Contains(strings.ToLower(why.message), strings.ToLower(kind)) {
			return "It waits for a class that may well be there. " + gap.String()
		}
	}
	return ""
}

// unreadRefusal says how something that was not read may be all that is behind a refusal.
func (j *judge) unreadRefusal(q change.Request) string {
	gap, hidden := j.Gaps.Of(q.Resource, q.Object.Namespace)
	switch details := ptr.Deref(q.Refusal.Details, metav1.StatusDetails{}); {
	case q.Refusal.Code == http.StatusNotFound && details.Kind == "namespaces":
		gap, hidden = j.gap("Namespace", "")
	case q.Refusal.Code == http.StatusForbidden && strings.Contains(q.Refusal.Message, " cannot "):
		gap, hidden = j.gap("ClusterRoleBinding", "")
	case j.Copied && q.Object.Kind == "Secret" && strings.Contains(q.Refusal.Message, "field is immutable when `immutable` is set"):
		return "It is immutable, and the twin has only placeholders for its values, so it cannot tell whether these are the same."
	case q.Refusal.Code != http.StatusNotFound:
		return ""
	}
	if !hidden || gap.Cause == snapshot.Absent {
		return ""
	}
	return "The twin refuses it, but the source may not. " + gap.String()
}

var (
	unknownKind = regexp.MustCompile(`no matches for kind "([^"]+)" in version "([^"/]+)/`)
	unknownType = regexp.MustCompile(`doesn't have a resource type "([^"]+)"`)
)

// unreadType says why the source may serve a type that a client did not find in the twin.
func (j *judge) unreadType(failure string) string {
	kind, typed := unknownKind.FindStringSubmatch(failure), unknownType.FindStringSubmatch(failure)
	for _, gap := range j.Gaps {
		definitions := gap.Kind == "CustomResourceDefinition" && gap.Cause == snapshot.Undumped
		switch {
		case kind != nil && (gap.IsCustom() && gap.Group == kind[2] && cmp.Or(gap.Kind, kind[1]) == kind[1] || definitions && observe.IsCustom(kind[2])):
		case typed != nil && (definitions || gap.IsCustom() && (typed[1] == gap.Resource || strings.EqualFold(typed[1], gap.Kind))):
		default:
			continue
		}
		return "The twin does not serve this type, but the source may. " + gap.String()
	}
	return ""
}

// unreadReleases says why Helm, which looks for its releases among Secrets, may not have found one.
func (j *judge) unreadReleases() string {
	for _, q := range j.Change.Requests {
		selector, err := labels.Parse(q.Selector)
		if err != nil || q.Object.Kind != "Secret" || !strings.Contains(q.Selector, "owner=helm") {
			continue
		}
		if gap, ok := j.gap("Secret", q.Object.Namespace); ok {
			return "Helm keeps its releases in Secrets, so it found none. " + gap.String()
		}
		if j.Copied && !j.HelmReleases && slices.ContainsFunc(j.ItemsBefore, func(item observe.Item) bool {
			return item.Ref.Kind == "Secret" && item.Ref.Namespace == cmp.Or(q.Object.Namespace, item.Ref.Namespace) && selector.Matches(labels.Set(item.GetLabels()))
		}) {
			return "The snapshot has only placeholders for Helm's releases. Take it with --helm-releases."
		}
	}
	return ""
}

// runsPods has the kinds whose objects are, or stand for, pods.
var runsPods = []string{"Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob", "ReplicationController"}

// unread names what the change touches and the copy lacks. That is decisive where it makes the answer worthless.
func (j *judge) unread() {
	if excuse := j.unreadReleases(); excuse != "" {
		j.blind(report.BlindSpot{Summary: excuse, Decisive: true})
	}
	needs := func(object report.Object, what, namespace string, kinds ...string) {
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
		case slices.Contains(runsPods, o.Kind) && !j.Change.Did(report.Created, namespaceOf(o)):
			needs(o, "What it runs now is not known.", o.Namespace, o.Kind, "Pod")
		default:
			if gap, ok := j.Gaps.Of(q.Resource, o.Namespace); ok && gap.Cause != snapshot.Absent {
				j.blind(report.BlindSpot{Object: o, Summary: "What it holds in the source, if it is there, is not known.", Cause: gap.String()})
			}
			if o.Namespace != "" && !j.Change.Did(report.Created, namespaceOf(o)) {
				needs(o, "The pods that may depend on it are not known.", o.Namespace, "Pod")
			}
		}
	}
	j.ended(func(workload report.Object, _ observe.PodEvent) {
		if j.Before.Workload(workload) == nil {
			needs(workload, "Its pods were not replaced, since it is not in the copy.", workload.Namespace, workload.Kind)
		}
	})
	for _, claim := range j.Before.Claims {
		if claim.Status.Phase == corev1.ClaimBound && observe.Find(j.After.Claims, claim.Namespace, claim.Name) == nil && !madeForPod(claim) {
			needs(observe.Ref("PersistentVolumeClaim", claim), "Whether its data goes with it is not known.", "", "PersistentVolume")
		}
	}
	j.unreadLimits()
}

// unreadLimits names what could have kept the change's new pods from running.
func (j *judge) unreadLimits() {
	for _, pod := range j.After.Pods {
		if old := observe.Find(j.Before.Pods, pod.Namespace, pod.Name); old != nil && old.UID == pod.UID || !j.Change.Wrote(j.After.WorkloadOf(pod)) {
			continue
		}
		for _, kind := range []string{"Node", "Pod"} {
			if gap, ok := j.gap(kind, ""); ok {
				j.blind(report.BlindSpot{Summary: "Whether the nodes have room for new pods is not known.", Cause: gap.String()})
				break
			}
		}
		var unread []string
		for _, kind := range []string{"ResourceQuota", "LimitRange", "HorizontalPodAutoscaler"} {
			if gap, ok := j.gap(kind, pod.Namespace); ok {
				unread = append(unread, gap.Name())
			}
		}
		if len(unread) > 0 {
			j.blind(report.BlindSpot{Summary: "These were not read, and may bear on the new pods: " + strings.Join(unread, ", ") + "."})
		}
	}
}
