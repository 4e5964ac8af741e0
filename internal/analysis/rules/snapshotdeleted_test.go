package rules

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func snapshotItem(ref kube.Ref, resource string, spec map[string]any) observe.Item {
	object := &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"namespace": ref.Namespace, "name": ref.Name, "uid": ref.Name},
		"spec":     spec,
	}}
	return observe.Item{
		Ref:      ref,
		Resource: schema.GroupResource{Group: ref.Group, Resource: resource},
		Object:   object,
		Custom:   object,
	}
}

func TestDeletedSnapshotIsALossByThePolicyAtItsDeletion(t *testing.T) {
	snapshot := snapshotItem(kindVolumeSnapshot.Named("shop", "nightly"), "volumesnapshots", nil)
	contentRef := kube.Kind{Group: snapshotGroup, Kind: "VolumeSnapshotContent"}.Named("", "content")
	content := snapshotItem(contentRef, "volumesnapshotcontents", map[string]any{
		"deletionPolicy":    "Delete",
		"volumeSnapshotRef": map[string]any{"namespace": "shop", "name": "nightly", "uid": "nightly"},
	})
	remove := change.Request{Object: snapshot.Ref, Action: report.Deleted}
	retain := updateOf(t, contentRef, `{"spec":{"deletionPolicy":"Delete"}}`, `{"spec":{"deletionPolicy":"Retain"}}`)
	for name, test := range map[string]struct {
		requests []change.Request
		lost     bool
	}{
		"it is deleted":           {[]change.Request{remove}, true},
		"it is retained first":    {[]change.Request{retain, remove}, false},
		"it is retained too late": {[]change.Request{remove, retain}, true},
	} {
		t.Run(name, func(t *testing.T) {
			e := rehearsalOf(test.requests...)
			e.ItemsBefore = []observe.Item{content, snapshot}
			e.ItemsAfter = []observe.Item{content}
			found := deletedSnapshots(evidence.NewCase(e))
			if lost := len(found) > 0; lost != test.lost || lost && found[0].Object != snapshot.Ref {
				t.Errorf("got %+v, want the loss of %s: %t", found, snapshot.Ref, test.lost)
			}
		})
	}
}
