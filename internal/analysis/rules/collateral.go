package rules

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/kubernetes/pkg/controller/certificates/rootcacertpublisher"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/karpenter"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:     "collateral",
		Serves:   anyChange,
		Codes:    []report.Code{report.Collateral},
		Findings: collateral,
	})
}

// bookkeeping has the kinds that controllers make and remove for others.
var bookkeeping = []kube.Kind{
	kube.KindControllerRevision, kube.KindEndpoints, kube.KindEndpointSlice, kube.KindIPAddress, kube.KindLease,
	kube.KindCSINode, kube.KindVolumeAttachment, kube.KindResourceSlice, kube.KindResourceClaim, kube.KindAPIService,
	kube.KindPersistentVolume, kube.KindCertificateSigningRequest,
}

// collateral finds what went along with the objects that the change deleted.
func collateral(e *evidence.Case) []Finding {
	if !deletesAnything(e) {
		return nil
	}
	takenBy := map[kube.Ref][]observe.Item{}
	for _, item := range e.ItemsBefore {
		now, exists := e.ItemAfter(item.Ref)
		gone := item.GetDeletionTimestamp() == nil && (!exists || now.GetDeletionTimestamp() != nil)
		if !gone || e.Change.Did(report.Deleted, item.Ref) || isPartOfAnother(e, item) {
			continue
		}
		if origin, took := e.Cascade().Took(item); took {
			takenBy[origin] = append(takenBy[origin], item)
		}
	}
	var findings []Finding
	for _, origin := range slices.SortedFunc(maps.Keys(takenBy), kube.Ref.Compare) {
		findings = append(findings, takenAlong(e, origin, takenBy[origin]))
	}
	return findings
}

func deletesAnything(e *evidence.Case) bool {
	return slices.ContainsFunc(e.Changes(), func(c report.Change) bool { return c.Action == report.Deleted })
}

// isPartOfAnother reports whether an item is a piece of some other object, and no loss of its own.
func isPartOfAnother(e *evidence.Case, item observe.Item) bool {
	owner := kube.ControllerOf(item)
	switch item.Ref.GroupKind() {
	case kube.KindPod: // a pod with no controller is a DataLoss, unless its namespace was to go
		return !owner.IsZero() || !e.Change.AskedToDelete(graph.NamespaceOf(item.Ref))
	case kube.KindReplicaSet:
		return owner.Is(kube.KindDeployment)
	case kube.KindJob:
		return owner.Is(kube.KindCronJob)
	case kube.KindPersistentVolumeClaim:
		return owner.Is(kube.KindPod, kube.KindStatefulSet) // what matters is its volume
	case karpenter.KindNodeClaim, kube.KindNode: // what matters is their pods
		return item.GetLabels()[karpenter.PoolLabel] != ""
	case kube.KindServiceAccount:
		return item.Ref.Name == "default"
	case kube.KindConfigMap:
		return item.Ref.Name == rootcacertpublisher.RootCACertConfigMapName
	}
	return item.Ref.Is(bookkeeping...)
}

// wereMadeFor reports whether the items exist only for their owner, as an operator's do for its custom resource.
// A Namespace and a CRD never do, since they hold the objects of others.
func wereMadeFor(e *evidence.Case, owner kube.Ref, items []observe.Item) bool {
	for _, item := range items {
		holdsOthers := item.Ref.Is(kube.KindNamespace, kube.KindCustomResourceDefinition)
		if holdsOthers || !e.Cascade().Controls(owner, item) {
			return false
		}
	}
	return true
}

func takenAlong(e *evidence.Case, origin kube.Ref, items []observe.Item) Finding {
	names := sortedNames(items, func(item observe.Item) string { return item.Ref.String() })
	f := Finding{
		Code:   report.Collateral,
		Object: origin,
		Summary: fmt.Sprintf("%s that the command did not name went with it: %s.",
			textfmt.Count(len(names), "object"), textfmt.Some(names, 3)),
		Evidence: names,
		Cause:    cause.Cause{Chain: cause.Chain(origin)},
	}
	switch origin.GroupKind() {
	case kube.KindNamespace:
		f.Warning = true
		f.Cause.Message = "deleting a namespace deletes all that is in it"
		f.Cause.Remedy = cause.Advise("Move or save whatever is still needed first.")
	case kube.KindCustomResourceDefinition:
		f.Cause.Message = "deleting a CRD deletes every object of its kind, in all namespaces"
		f.Cause.Remedy = cause.Advise(
			"Keep the CRD, or save its objects first: kubectl get " + origin.Name + " -A -o yaml")
	default:
		f.Warning = wereMadeFor(e, origin, items)
		f.Cause.Message = "the garbage collector deletes what names it in ownerReferences"
		f.Cause.Remedy = cause.Advise("Delete it with --cascade=orphan to keep them.")
	}
	return f
}
