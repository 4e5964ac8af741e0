package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// deletionPatience is how long past its grace period an object may stay.
const deletionPatience = time.Minute

func overdue(s *observe.State, o metav1.Object) bool {
	t := o.GetDeletionTimestamp()
	return t != nil && s.At.Sub(t.Time) >= deletionPatience
}

func overdueIn(s *observe.State, items []observe.Item) []observe.Item {
	return slices.DeleteFunc(slices.Clone(items), func(item observe.Item) bool { return !overdue(s, item) })
}

// held returns what is overdue, and the namespaces whose controller already says that it cannot go on, with what they hold.
func (p Present) held() []observe.Item {
	blocked := sets.New[string]()
	for _, namespace := range p.Namespaces {
		if slices.ContainsFunc(namespace.Status.Conditions, func(c corev1.NamespaceCondition) bool {
			return c.Status == corev1.ConditionTrue && c.Type != corev1.NamespaceContentRemaining
		}) && !slices.ContainsFunc(p.Pods, func(pod *corev1.Pod) bool { return pod.Namespace == namespace.Name }) {
			blocked.Insert(namespace.Name)
		}
	}
	return slices.DeleteFunc(slices.Clone(p.Items), func(item observe.Item) bool {
		inBlocked := blocked.Has(item.Ref.Namespace) || item.Ref.Is(kube.KindNamespace) && blocked.Has(item.Ref.Name)
		return !overdue(p.State, item) && (item.GetDeletionTimestamp() == nil || !inBlocked)
	})
}

func (j *judge) stuckDeletions() {
	if j.CutOff && len(j.Progress.pending) > 0 {
		return // it may be waiting for those
	}
	old := stuckDeletions(j.Before, overdueIn(j.Before, j.ItemsBefore))
	// The pods of a node that was taken down stay until it is back. What waits for one has a finding of its own.
	stuck := slices.DeleteFunc(overdueIn(j.After, j.ItemsAfter), func(item observe.Item) bool {
		pod := observe.Find(j.After.Pods, item.Ref.Namespace, item.Ref.Name)
		return item.Ref.Is(kube.KindPod) && pod != nil && j.Change.TookDown(pod.Spec.NodeName) && !j.Change.Rebooted(pod.Spec.NodeName)
	})
	for _, f := range stuckDeletions(j.After, stuck) {
		if j.Change.AskedToDelete(f.Object) || !slices.ContainsFunc(old, func(o report.Finding) bool { return o.Object == f.Object }) {
			j.add(f)
		}
	}
}

// stuckDeletions has one finding for each object that stays Terminating, less
// those that only hold up another, and those with the same cause as one before them.
func stuckDeletions(s *observe.State, stuck []observe.Item) []report.Finding {
	var findings []report.Finding
	byRoot := map[string]int{}
	for _, item := range stuck {
		if slices.ContainsFunc(stuck, func(other observe.Item) bool { return holdsUp(item, other) }) {
			continue
		}
		why := whyHeld(s, stuck, item)
		if i, ok := byRoot[why.message]; ok {
			findings[i].Evidence = append(findings[i].Evidence, fmt.Sprintf("%s stays for the same reason", item.Ref))
			continue
		}
		byRoot[why.message] = len(findings)
		findings = append(findings, why.explain(report.Finding{Code: report.DeletionStuck, Severity: report.Error, Object: item.Ref, Summary: "It stays Terminating."}))
	}
	return findings
}

// holdsUp reports whether whole cannot go until part has.
func holdsUp(part, whole observe.Item) bool {
	switch whole.Ref.GroupKind() {
	case kube.KindNamespace:
		return part.Ref.Namespace == whole.Ref.Name
	case kube.KindCustomResourceDefinition:
		return part.Resource.String() == whole.Ref.Name
	}
	return slices.Contains(whole.GetFinalizers(), metav1.FinalizerDeleteDependents) && len(whole.GetOwnerReferences()) == 0 && metav1.IsControlledBy(part, whole)
}

func whyHeld(s *observe.State, stuck []observe.Item, item observe.Item) cause {
	why := heldByFinalizers(item.Ref, item.GetFinalizers())
	if i := slices.IndexFunc(stuck, func(part observe.Item) bool { return holdsUp(part, item) }); i >= 0 {
		why = whyHeld(s, stuck, stuck[i])
	} else if pod := observe.Find(s.Pods, item.Ref.Namespace, item.Ref.Name); item.Ref.Is(kube.KindPod) && pod != nil && len(pod.Finalizers) == 0 {
		why, _ = onLostNode(s, pod)
	} else if slices.Contains(item.GetFinalizers(), volumeutil.PVCProtectionFinalizer) {
		why = claimInUse(s, item.Ref)
	} else if pv := observe.Find(s.PVs, "", item.Ref.Name); slices.Contains(item.GetFinalizers(), volumeutil.PVProtectionFinalizer) && pv != nil && pv.Spec.ClaimRef != nil {
		why.message = fmt.Sprintf("%s holds it while it is bound to the claim %s/%s", volumeutil.PVProtectionFinalizer, pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name)
		why.fix = "Delete the claim first. The deletion cannot be taken back, and completes whenever the claim goes."
	}
	if namespace := observe.Find(s.Namespaces, "", item.Ref.Name); item.Ref.Is(kube.KindNamespace) && namespace != nil {
		for _, c := range namespace.Status.Conditions {
			if c.Status != corev1.ConditionTrue {
				continue
			}
			why.evidence = append(why.evidence, c.Reason+": "+c.Message)
			if len(why.chain) == 0 && len(namespace.Finalizers) == 0 {
				why.reason, why.message = c.Reason, c.Message
				why.fix = "Bring back or delete the APIService or webhook that the message names: the namespace goes only when every API has answered."
			}
		}
	}
	return why.from(item.Ref)
}

func heldByFinalizers(object kube.Ref, finalizers []string) cause {
	return cause{
		message: "nothing that is running removes the finalizer " + strings.Join(finalizers, ", "),
		fix: "Keep its controller running until the object is gone. As a last resort, which skips the clean-up and may leak what it manages: " +
			command("patch", object, `--type=merge -p '{"metadata":{"finalizers":null}}'`),
	}
}

// claimUsers returns the pods that keep a claim from being deleted.
func claimUsers(s *observe.State, claim kube.Ref) []*corev1.Pod {
	var users []*corev1.Pod
	for _, pod := range observe.InNamespace(s.Pods, claim.Namespace) {
		finished := podutil.IsPodTerminal(pod) && pod.DeletionTimestamp != nil
		mounts := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
		})
		if mounts && !finished {
			users = append(users, pod)
		}
	}
	return users
}

func claimInUse(s *observe.State, claim kube.Ref) cause {
	users := claimUsers(s, claim)
	return cause{
		message: fmt.Sprintf("%s holds it while it is used by %s", volumeutil.PVCProtectionFinalizer, textfmt.Some(paths(users, s.WorkloadOf), 3)),
		fix:     "Remove its users first. The deletion cannot be taken back: it completes, and may take the data, whenever the last of those pods goes.",
	}
}
