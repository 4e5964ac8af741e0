package rules

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:     "deletionstuck",
		Serves:   anyTrouble,
		Codes:    []report.Code{report.DeletionStuck},
		Findings: stuckDeletions,
		Merge:    mergeAsEvidence("%s stays for the same reason"),
	})
}

// stuckDeletions finds the objects that stay Terminating, less those that only hold up another.
func stuckDeletions(e *evidence.Case) []Finding {
	if !deletionsAreDue(e) {
		return nil
	}
	var findings []Finding
	stuck := stuckItems(e)
	for _, item := range stuck {
		isPart := slices.ContainsFunc(stuck, func(whole observe.Item) bool { return holdsUp(item, whole) })
		if isPart || wasStuckBefore(e, item.Ref) {
			continue
		}
		c := causeOfStuckDeletion(e.After, stuck, item)
		f := Finding{
			Code:    report.DeletionStuck,
			Object:  item.Ref,
			Summary: "It stays Terminating.",
			Cause:   c,
			Group:   Group{Root: c.Root()},
		}
		if reason := cmp.Or(outsideController(e, stuck, item), slowOperator(e, c)); reason != "" {
			f.Preventable = &Preventable{UnknownBecause: reason}
		}
		findings = append(findings, f)
	}
	return findings
}

// deletionsAreDue reports whether a change has had the time to finish its deletions.
func deletionsAreDue(e *evidence.Case) bool {
	if e.Before == nil {
		return true
	}
	mayWaitForOtherWork := e.CutOff && len(e.Progress.Pending) > 0
	return !mayWaitForOtherWork && e.After.At.Sub(e.Before.At) >= e.Thresholds.DeletionWait
}

func stuckItems(e *evidence.Case) []observe.Item {
	var blocked sets.Set[string]
	if e.Purpose == evidence.Why { // someone who asks should not have to wait until these are overdue
		blocked = blockedNamespaces(e.After)
	}
	return kube.Filter(e.ItemsAfter, func(item observe.Item) bool {
		if item.GetDeletionTimestamp() == nil {
			return false
		}
		if waitsForDownedNode(e, item.Ref) || waitsForKarpenterDrain(e, item.Ref) {
			return false
		}
		inBlocked := blocked.Has(item.Ref.Namespace) || item.Ref.Is(kube.KindNamespace) && blocked.Has(item.Ref.Name)
		return inBlocked || e.After.Overdue(item)
	})
}

// blockedNamespaces returns those with no pod left whose controller already says that it cannot go on.
func blockedNamespaces(s *observe.State) sets.Set[string] {
	blocked := sets.New[string]()
	for _, namespace := range s.Namespaces {
		cannotGoOn := slices.ContainsFunc(namespace.Status.Conditions, func(c corev1.NamespaceCondition) bool {
			return c.Status == corev1.ConditionTrue && c.Type != corev1.NamespaceContentRemaining
		})
		if cannotGoOn && len(observe.InNamespace(s.Pods, namespace.Name)) == 0 {
			blocked.Insert(namespace.Name)
		}
	}
	return blocked
}

// waitsForDownedNode reports whether an object is a pod on a node that the change took down and left so.
// Such a pod stays until the node is back, and what waits for it has a finding of its own.
func waitsForDownedNode(e *evidence.Case, object kube.Ref) bool {
	pod := observe.Find(e.After.Pods, object.Namespace, object.Name)
	if !object.Is(kube.KindPod) || pod == nil {
		return false
	}
	return e.Change.TookDown(pod.Spec.NodeName) && !e.Change.Rebooted(pod.Spec.NodeName)
}

// wasStuckBefore reports whether an object was overdue before a change that did not ask to delete it.
func wasStuckBefore(e *evidence.Case, object kube.Ref) bool {
	old, existed := e.ItemBefore(object)
	return existed && e.Before.Overdue(old) && !e.Change.AskedToDelete(object)
}

// holdsUp reports whether whole cannot go until part has.
func holdsUp(part, whole observe.Item) bool {
	switch whole.Ref.GroupKind() {
	case kube.KindNamespace:
		return part.Ref.Namespace == whole.Ref.Name
	case kube.KindCustomResourceDefinition:
		return part.Resource.String() == whole.Ref.Name
	}
	inForeground := slices.Contains(whole.GetFinalizers(), metav1.FinalizerDeleteDependents)
	return inForeground && len(whole.GetOwnerReferences()) == 0 && metav1.IsControlledBy(part, whole)
}

func causeOfStuckDeletion(s *observe.State, stuck []observe.Item, item observe.Item) cause.Cause {
	var c cause.Cause
	if i := slices.IndexFunc(stuck, func(part observe.Item) bool { return holdsUp(part, item) }); i >= 0 {
		c = causeOfStuckDeletion(s, stuck, stuck[i])
	} else {
		c = whatHolds(s, item)
	}
	if namespace := observe.Find(s.Namespaces, "", item.Ref.Name); namespace != nil && item.Ref.Is(kube.KindNamespace) {
		c = withNamespaceConditions(c, namespace)
	}
	return c.From(item.Ref)
}

// whatHolds explains an object that waits for no other object to go.
func whatHolds(s *observe.State, item observe.Item) cause.Cause {
	finalizers := item.GetFinalizers()
	pod, pv := observe.Find(s.Pods, item.Ref.Namespace, item.Ref.Name), observe.Find(s.PVs, "", item.Ref.Name)
	switch {
	case item.Ref.Is(kube.KindPod) && pod != nil && len(pod.Finalizers) == 0:
		c, _ := cause.OnLostNode(s, pod)
		return c
	case slices.Contains(finalizers, volumeutil.PVCProtectionFinalizer):
		users := sortedNames(graph.ClaimUsers(s, item.Ref), func(pod *corev1.Pod) string {
			return s.WorkloadOf(pod).String()
		})
		return cause.Cause{
			Message: volumeutil.PVCProtectionFinalizer + " holds it while it is used by " + textfmt.Some(users, 3),
			Remedy: cause.Advise("Remove its users first. The deletion cannot be taken back: " +
				"it completes, and may take the data, whenever the last of those pods goes."),
		}
	case slices.Contains(finalizers, volumeutil.PVProtectionFinalizer) && pv != nil && pv.Spec.ClaimRef != nil:
		return cause.Cause{
			Message: fmt.Sprintf("%s holds it while it is bound to the claim %s/%s",
				volumeutil.PVProtectionFinalizer, pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name),
			Remedy: cause.Advise(
				"Delete the claim first. The deletion cannot be taken back, and completes whenever the claim goes."),
		}
	}
	return cause.HeldByFinalizers(item.Ref, finalizers)
}

// withNamespaceConditions adds what the namespace controller says. That is the cause itself if no object is to blame.
func withNamespaceConditions(c cause.Cause, namespace *corev1.Namespace) cause.Cause {
	for _, condition := range namespace.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		c.Evidence = append(c.Evidence, condition.Reason+": "+condition.Message)
		if len(c.Chain) == 0 && len(namespace.Finalizers) == 0 {
			c.Reason, c.Message = condition.Reason, condition.Message
			c.Remedy = cause.Advise("Bring back or delete the APIService or webhook that the message names: " +
				"the namespace goes only when every API has answered.")
		}
	}
	return c
}
