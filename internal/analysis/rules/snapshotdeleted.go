package rules

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// The snapshot controller and its sidecar do not run in a twin. This rule follows their functions
// processSnapshotWithDeletionTimestamp and shouldDelete, in github.com/kubernetes-csi/external-snapshotter.
func init() {
	register(Rule{
		Name:       "snapshotdeleted",
		Serves:     anyChange,
		Codes:      []report.Code{report.DataLoss},
		Findings:   deletedSnapshots,
		BlindSpots: snapshotsWithUnreadContents,
	})
}

const (
	snapshotGroup = "snapshot.storage.k8s.io"
	// snapshotBeingDeleted is the annotation that a VolumeSnapshotContent gets when its VolumeSnapshot is deleted.
	snapshotBeingDeleted = "snapshot.storage.kubernetes.io/volumesnapshot-being-deleted"
)

var (
	kindVolumeSnapshot     = kube.Kind{Group: snapshotGroup, Kind: "VolumeSnapshot"}
	volumeSnapshotContents = schema.GroupResource{Group: snapshotGroup, Resource: "volumesnapshotcontents"}
)

// deletedSnapshots finds the VolumeSnapshots and VolumeSnapshotContents whose deletion deletes the stored snapshot.
func deletedSnapshots(e *evidence.Case) []Finding {
	var findings []Finding
	for _, content := range e.ItemsBefore {
		if content.Resource != volumeSnapshotContents || deletionPolicyAtDeletion(e, content) != "Delete" {
			continue
		}
		snapshot, bound := boundSnapshot(e, content)
		if bound && isSnapshotItemDeleted(e, snapshot) {
			findings = append(findings, lossOfSnapshot(e, snapshot, content))
		} else if !bound && isUnclaimedContent(content) && isSnapshotItemDeleted(e, content) {
			findings = append(findings, lossOfSnapshot(e, content, content))
		}
	}
	return findings
}

func snapshotsWithUnreadContents(e *evidence.Case) []BlindSpot {
	gap, unread := e.Gaps.ForResource(volumeSnapshotContents, "")
	if !unread {
		return nil
	}
	var spots []BlindSpot
	for _, item := range e.ItemsBefore {
		if item.Ref.Is(kindVolumeSnapshot) && isSnapshotItemDeleted(e, item) {
			const summary = "Whether its data goes with it is not known."
			spots = append(spots, BlindSpot{Object: item.Ref, Summary: summary, Detail: gap.String(), Decisive: true})
		}
	}
	return spots
}

// isSnapshotItemDeleted reports whether the change deleted a custom resource that was not Terminating before.
// One whose kind can no longer be listed is taken to be as it was, unless the change is known to have deleted it.
func isSnapshotItemDeleted(e *evidence.Case, item observe.Item) bool {
	if item.GetDeletionTimestamp() != nil {
		return false
	}
	if now, exists := e.ItemAfter(item.Ref); exists && now.GetUID() == item.GetUID() {
		return now.GetDeletionTimestamp() != nil
	}
	definition, defined := e.ItemAfter(kube.KindCustomResourceDefinition.Named("", item.Resource.String()))
	if defined && definition.Unlisted != "" && definition.GetDeletionTimestamp() == nil {
		return e.Change.Did(report.Deleted, item.Ref) || e.Change.Did(report.Deleted, graph.NamespaceOf(item.Ref))
	}
	return true
}

func lossOfSnapshot(e *evidence.Case, deleted, content observe.Item) Finding {
	c := cause.Cause{
		Chain:   cause.Chain(deleted.Ref, content.Ref),
		Message: "it is deleted, and its deletionPolicy is Delete",
		Remedy: cause.Remedy{
			Advice: "To keep the snapshot on the storage system, first run:",
			Command: cause.Command{
				Verb:   "patch",
				Object: content.Ref,
				Flags:  `--type=merge -p '{"spec":{"deletionPolicy":"Retain"}}'`,
			},
		},
	}
	if origin, took := e.Cascade().Took(deleted); took && !e.Change.Did(report.Deleted, deleted.Ref) {
		c = c.From(origin)
	}
	const summary = "The snapshot's data is gone for good."
	return Finding{Code: report.DataLoss, Object: deleted.Ref, Summary: summary, Cause: c}
}

// deletionPolicyAtDeletion returns the policy that a content had when it, or its VolumeSnapshot, was deleted.
func deletionPolicyAtDeletion(e *evidence.Case, content observe.Item) string {
	policy, snapshot := kube.StringField(content.Custom, "spec", "deletionPolicy"), snapshotNamedBy(content)
	for _, q := range e.Change.Requests() {
		aboutSnapshot := q.Object == snapshot || q.Object == graph.NamespaceOf(snapshot)
		if aboutSnapshot && q.Action == report.Deleted && policy == "Delete" {
			break // a later change of policy comes too late
		}
		if q.Object == content.Ref && q.Action == report.Updated {
			policy = kube.StringField(q.Written(), "spec", "deletionPolicy")
		}
	}
	return policy
}

func snapshotNamedBy(content observe.Item) kube.Ref {
	namespace := kube.StringField(content.Custom, "spec", "volumeSnapshotRef", "namespace")
	return kindVolumeSnapshot.Named(namespace, kube.StringField(content.Custom, "spec", "volumeSnapshotRef", "name"))
}

// boundSnapshot returns the VolumeSnapshot that a content is bound to. In manifests, which
// have no UIDs, the two are bound if they name each other.
func boundSnapshot(e *evidence.Case, content observe.Item) (observe.Item, bool) {
	snapshot, exists := e.ItemBefore(snapshotNamedBy(content))
	if !exists {
		return observe.Item{}, false
	}
	if uid := kube.StringField(content.Custom, "spec", "volumeSnapshotRef", "uid"); uid != "" {
		return snapshot, types.UID(uid) == snapshot.GetUID()
	}
	contentName := kube.StringField(snapshot.Custom, "spec", "source", "volumeSnapshotContentName")
	return snapshot, contentName == content.Ref.Name
}

// isUnclaimedContent reports whether a content was never bound, or has outlived its VolumeSnapshot.
// The sidecar leaves any other content as it is, even while it is Terminating.
func isUnclaimedContent(content observe.Item) bool {
	_, outlived := content.GetAnnotations()[snapshotBeingDeleted]
	preProvisioned := kube.StringField(content.Custom, "spec", "source", "snapshotHandle") != ""
	return outlived || preProvisioned && kube.StringField(content.Custom, "spec", "volumeSnapshotRef", "uid") == ""
}
