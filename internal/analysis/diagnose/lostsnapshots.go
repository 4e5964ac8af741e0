package diagnose

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// The snapshot controller and its sidecar do not run in a twin. The rules in this file are those of
// processSnapshotWithDeletionTimestamp and shouldDelete in github.com/kubernetes-csi/external-snapshotter.
var (
	volumeSnapshots        = schema.GroupResource{Group: "snapshot.storage.k8s.io", Resource: "volumesnapshots"}
	volumeSnapshotContents = schema.GroupResource{Group: "snapshot.storage.k8s.io", Resource: "volumesnapshotcontents"}
)

// snapshotDeleted is the annotation that a VolumeSnapshotContent gets when its VolumeSnapshot is deleted.
const snapshotDeleted = "snapshot.storage.kubernetes.io/volumesnapshot-being-deleted"

// lostSnapshots judges the VolumeSnapshots and VolumeSnapshotContents whose deletion deletes the snapshot on the storage system.
func (j *judge) lostSnapshots() {
	remaining := map[types.UID]bool{}
	for _, item := range j.itemsLeft() {
		if item.Resource.Group == volumeSnapshots.Group {
			remaining[item.GetUID()] = item.GetDeletionTimestamp() == nil
		}
	}
	deleted := func(item observe.Item) bool { return item.GetDeletionTimestamp() == nil && !remaining[item.GetUID()] }
	snapshots := map[kube.Ref]observe.Item{}
	for _, item := range j.ItemsBefore {
		if item.Resource != volumeSnapshots {
			continue
		}
		snapshots[item.Ref] = item
		if gap, unread := j.Gaps.ForResource(volumeSnapshotContents, ""); unread && deleted(item) {
			j.blind(report.BlindSpot{Object: item.Ref, Summary: "Whether its data goes with it is not known.", Cause: gap.String(), Decisive: true})
		}
	}
	for _, content := range j.ItemsBefore {
		if content.Resource != volumeSnapshotContents || j.deletionPolicy(content) != "Delete" {
			continue
		}
		snapshot, bound := snapshotOf(content, snapshots)
		switch {
		case bound && deleted(snapshot):
			j.addLostSnapshot(snapshot, content)
		case !bound && deleted(content) && isUnclaimed(content):
			j.addLostSnapshot(content, content)
		}
	}
}

func (j *judge) addLostSnapshot(deleted, content observe.Item) {
	why := cause{
		chain:   chainOf(deleted.Ref, content.Ref),
		message: "it is deleted, and its deletionPolicy is Delete",
		fix: fmt.Sprintf("To keep the snapshot on the storage system, first run: %s",
			command("patch", content.Ref, `--type=merge -p '{"spec":{"deletionPolicy":"Retain"}}'`)),
	}
	if origin, ok := j.takenBy(deleted, map[types.UID]bool{}); ok && origin.Name != "" {
		why = why.from(origin)
	}
	j.addCaused(report.Finding{Code: report.DataLoss, Object: deleted.Ref, Summary: "The snapshot's data is gone for good."}, why)
}

// deletionPolicy returns the policy that a content had when it, or its VolumeSnapshot, was deleted.
func (j *judge) deletionPolicy(content observe.Item) string {
	last := content.Custom
	for _, q := range j.Change.Requests() {
		deletesSnapshot := q.Object == snapshotNamedBy(content) || q.Object == namespaceOf(snapshotNamedBy(content))
		if q.Action == report.Deleted && deletesSnapshot && stringAt(last, "spec", "deletionPolicy") == "Delete" {
			break // a later change of policy comes too late
		}
		if q.Object == content.Ref && q.Action == report.Updated {
			last = q.Written()
		}
	}
	return stringAt(last, "spec", "deletionPolicy")
}

func snapshotNamedBy(content observe.Item) kube.Ref {
	return kube.Ref{
		Kind:      "VolumeSnapshot",
		Namespace: stringAt(content.Custom, "spec", "volumeSnapshotRef", "namespace"),
		Name:      stringAt(content.Custom, "spec", "volumeSnapshotRef", "name"),
	}
}

// snapshotOf returns the VolumeSnapshot that a content is bound to. In manifests, which
// have no UIDs, the two are bound if they name each other.
func snapshotOf(content observe.Item, snapshots map[kube.Ref]observe.Item) (observe.Item, bool) {
	snapshot, ok := snapshots[snapshotNamedBy(content)]
	if !ok {
		return observe.Item{}, false
	}
	if uid := stringAt(content.Custom, "spec", "volumeSnapshotRef", "uid"); uid != "" {
		return snapshot, types.UID(uid) == snapshot.GetUID()
	}
	return snapshot, stringAt(snapshot.Custom, "spec", "source", "volumeSnapshotContentName") == content.Ref.Name
}

// isUnclaimed reports whether a content was never bound, or has outlived its VolumeSnapshot.
// The sidecar leaves any other as it is, even while it is Terminating.
func isUnclaimed(content observe.Item) bool {
	_, outlived := content.GetAnnotations()[snapshotDeleted]
	preProvisioned := stringAt(content.Custom, "spec", "source", "snapshotHandle") != ""
	return outlived || preProvisioned && stringAt(content.Custom, "spec", "volumeSnapshotRef", "uid") == ""
}

func stringAt(o *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, path...)
	return text
}
