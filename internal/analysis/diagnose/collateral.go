package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/controller/certificates/rootcacertpublisher"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// bookkeeping has the kinds that controllers make and remove for others.
var bookkeeping = []kube.Kind{
	kube.KindControllerRevision, kube.KindEndpoints, kube.KindEndpointSlice, kube.KindIPAddress, kube.KindLease, kube.KindCSINode, kube.KindVolumeAttachment, kube.KindResourceSlice,
	kube.KindResourceClaim, kube.KindAPIService, kube.KindPersistentVolume, kube.KindCertificateSigningRequest,
}

// collateral judges what was deleted or preempted without being named.
func (j *judge) collateral() {
	remaining := map[kube.Ref]bool{}
	for _, item := range j.ItemsAfter {
		remaining[item.Ref] = item.GetDeletionTimestamp() == nil
	}
	taken := map[kube.Ref][]observe.Item{}
	for _, item := range j.ItemsBefore {
		if !remaining[item.Ref] && item.GetDeletionTimestamp() == nil && !j.Change.AskedToDelete(item.Ref) && !j.partOfAnother(item) {
			if root, ok := j.takenBy(item, map[types.UID]bool{}); ok {
				taken[root] = append(taken[root], item)
			}
		}
	}
	for _, root := range slices.SortedFunc(maps.Keys(taken), kube.Ref.Compare) {
		names := paths(taken[root], func(item observe.Item) kube.Ref { return item.Ref })
		f := report.Finding{
			Code: report.Collateral, Object: root, Evidence: names,
			Summary: fmt.Sprintf("%s that the command did not name went with it: %s.", textfmt.Count(len(names), "object"), textfmt.Some(names, 3)),
		}
		switch root.GroupKind() {
		case kube.Kind{}:
			f.Object, f.Summary = taken[root][0].Ref, fmt.Sprintf("--prune deletes %s that the manifests do not have: %s.", textfmt.Count(len(names), "object"), textfmt.Some(names, 3))
			f.Cause, f.Fix = "They were applied earlier and match the selection, so kubectl takes them for leftovers", "Add them to the manifests, or narrow -l and --prune-allowlist."
		case kube.KindNamespace:
			f.Severity, f.Cause, f.Fix = report.Warning, root.String()+": deleting a namespace deletes all that is in it", "Move or save whatever is still needed first."
		case kube.KindCustomResourceDefinition:
			f.Cause, f.Fix = root.String()+": deleting a CRD deletes every object of its kind, in all namespaces", "Keep the CRD, or save its objects first: kubectl get "+root.Name+" -A -o yaml"
		default:
			f.Cause, f.Fix = root.String()+": the garbage collector deletes what names it in ownerReferences", "Delete it with --cascade=orphan to keep them."
		}
		j.add(f)
	}
	j.preemptions()
}

// partOfAnother reports whether an item is a piece of some other object, and no loss of its own.
func (j *judge) partOfAnother(item observe.Item) bool {
	owner := kube.ControllerOf(item)
	if item.Custom != nil || j.Change.Pruned(item.Ref) {
		return false
	}
	switch item.Ref.GroupKind() {
	case kube.KindPod:
		return !owner.IsZero() || !j.Change.AskedToDelete(namespaceOf(item.Ref)) // otherwise it is a DataLoss
	case kube.KindReplicaSet:
		return owner.Is(kube.KindDeployment)
	case kube.KindJob:
		return owner.Is(kube.KindCronJob)
	case kube.KindPersistentVolumeClaim:
		return owner.Is(kube.KindPod, kube.KindStatefulSet) // what matters is its volume
	case kube.KindServiceAccount:
		return item.Ref.Name == "default"
	case kube.KindConfigMap:
		return item.Ref.Name == rootcacertpublisher.RootCACertConfigMapName
	}
	return item.Ref.Is(bookkeeping...)
}

// takenBy returns the deletion that took item along; a zero object means a
// prune. It returns false if the command had no part in it.
func (j *judge) takenBy(item observe.Item, seen map[types.UID]bool) (kube.Ref, bool) {
	if j.Change.Did(report.Deleted, item.Ref) {
		return kube.Ref{}, j.Change.Pruned(item.Ref)
	}
	crd := kube.KindCustomResourceDefinition.Named("", item.Resource.String())
	for _, root := range []kube.Ref{namespaceOf(item.Ref), crd} {
		if j.Change.Did(report.Deleted, root) {
			return root, true
		}
	}
	seen[item.GetUID()] = true // owners can form a ring
	for _, ref := range item.GetOwnerReferences() {
		i := slices.IndexFunc(j.ItemsBefore, func(other observe.Item) bool { return other.GetUID() == ref.UID })
		if i < 0 || seen[ref.UID] {
			continue
		}
		if owner := j.ItemsBefore[i]; j.Change.Did(report.Deleted, owner.Ref) {
			return owner.Ref, true
		} else if root, ok := j.takenBy(owner, seen); ok {
			return root, true
		}
	}
	return kube.Ref{}, false
}

func (j *judge) preemptions() {
	preempted := func(workload kube.Ref, e observe.PodEvent) {
		_, c := podutil.GetPodCondition(&e.Pod.Status, corev1.DisruptionTarget)
		w := j.Before.Workload(workload)
		if w == nil || c == nil || c.Reason != corev1.PodReasonPreemptionByScheduler && e.Pod.Status.Reason != "Preempting" {
			return
		}
		why := j.whyEnded(w, e)
		if by := j.After.Warning(e.Pod.UID, because("Preempted", "Preempting")); by != nil {
			why.evidence = []string{quote(by)}
			for _, pod := range j.After.Pods {
				if strings.Contains(by.Message, string(pod.UID)) {
					why.evidence = append(why.evidence, fmt.Sprintf("That pod belongs to %s", j.After.WorkloadOf(pod)))
					why.related = append(why.related, j.After.WorkloadOf(pod))
				}
			}
		}
		j.addCaused(report.Finding{Code: report.Collateral, At: j.since(e.At), Object: subject(w), Summary: "Its pods are preempted to make room for pods of a higher priority."}, why)
	}
	j.ended(preempted)
	for _, workload := range slices.SortedFunc(maps.Keys(j.History.Failed), kube.Ref.Compare) {
		for _, e := range j.History.Failed[workload] {
			preempted(workload, e)
		}
	}
}
