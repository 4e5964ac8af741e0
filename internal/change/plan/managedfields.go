package plan

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Takeover is the fields that an edit takes from another field manager.
type Takeover struct {
	Manager string
	Fields  []string
	// Claimed is set if that manager applied them on the server, and so means to keep them.
	Claimed bool
}

// SameOwner reports whether two entries of managedFields are one manager's, for one kind of write.
func SameOwner(a, b metav1.ManagedFieldsEntry) bool {
	return a.Manager == b.Manager && a.Operation == b.Operation && a.Subresource == b.Subresource
}

// FieldsOf returns what an owner has among entries.
func FieldsOf(entries []metav1.ManagedFieldsEntry, owner metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := &fieldpath.Set{}
	for _, e := range entries {
		if SameOwner(e, owner) && e.FieldsV1 != nil {
			_ = fields.FromJSON(e.FieldsV1.GetRawReader()) // the server wrote it
		}
	}
	return fields
}

// Takeovers returns what the edit takes from managers other than its own. All of kubectl's count as one.
func (e Edit) Takeovers() []Takeover {
	if e.Action() != report.Updated {
		return nil
	}
	var takeovers []Takeover
	for _, owner := range e.Before.GetManagedFields() {
		if owner.Manager == e.Manager || strings.HasPrefix(owner.Manager, kube.KubectlAgent) && strings.HasPrefix(e.Manager, kube.KubectlAgent) {
			continue
		}
		t := Takeover{Manager: owner.Manager, Claimed: owner.Operation == metav1.ManagedFieldsOperationApply}
		FieldsOf(e.Before.GetManagedFields(), owner).Difference(FieldsOf(e.After.GetManagedFields(), owner)).Leaves().Iterate(func(p fieldpath.Path) {
			if field := strings.TrimPrefix(p.String(), "."); !strings.HasSuffix(field, corev1.LastAppliedConfigAnnotation) && !strings.HasSuffix(field, deploymentutil.RevisionAnnotation) {
				t.Fields = append(t.Fields, field)
			}
		})
		if len(t.Fields) > 0 {
			takeovers = append(takeovers, t)
		}
	}
	return takeovers
}
