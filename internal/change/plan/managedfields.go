package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// SameOwner reports whether two entries of managedFields belong to one manager, for one kind of write.
func SameOwner(a, b metav1.ManagedFieldsEntry) bool {
	return a.Manager == b.Manager && a.Operation == b.Operation && a.Subresource == b.Subresource
}

// FieldsOf returns the fields that an owner has among those entries.
func FieldsOf(entries []metav1.ManagedFieldsEntry, owner metav1.ManagedFieldsEntry) *fieldpath.Set {
	owned := &fieldpath.Set{}
	for _, e := range entries {
		if SameOwner(e, owner) && e.FieldsV1 != nil {
			_ = owned.FromJSON(e.FieldsV1.GetRawReader()) // the server wrote it
		}
	}
	return owned
}

// IsKubectl reports whether a field manager is one of kubectl's, such as kubectl-edit.
func IsKubectl(manager string) bool { return strings.HasPrefix(manager, kube.KubectlAgent) }

func fieldsOfKubectl(entries []metav1.ManagedFieldsEntry) *fieldpath.Set {
	owned := &fieldpath.Set{}
	for _, entry := range entries {
		if IsKubectl(entry.Manager) {
			owned = owned.Union(FieldsOf(entries, entry))
		}
	}
	return owned
}

// Takeover is the fields that an edit takes from another field manager.
type Takeover struct {
	Manager string
	Fields  []string
	// Applied is set if that manager set the fields by server-side apply, and so means to keep them.
	Applied bool
}

// Takeovers returns what an update takes from field managers other than its own. All of kubectl's count as one.
func (e Edit) Takeovers() []Takeover {
	if e.Action() != report.Updated {
		return nil
	}
	before, after := e.Before.GetManagedFields(), e.After.GetManagedFields()
	var takeovers []Takeover
	for _, owner := range before {
		if owner.Manager == e.Manager || IsKubectl(owner.Manager) && IsKubectl(e.Manager) {
			continue
		}
		takeover := Takeover{Manager: owner.Manager, Applied: owner.Operation == metav1.ManagedFieldsOperationApply}
		lost := FieldsOf(before, owner).Difference(FieldsOf(after, owner))
		lost.Leaves().Iterate(func(field fieldpath.Path) {
			if !isBookkeeping(pathOf(field)) {
				takeover.Fields = append(takeover.Fields, pathOf(field))
			}
		})
		if len(takeover.Fields) > 0 {
			takeovers = append(takeovers, takeover)
		}
	}
	return takeovers
}

// isBookkeeping reports whether a path is an annotation that kubectl or the Deployment controller keeps for itself.
func isBookkeeping(path string) bool {
	return strings.HasSuffix(path, corev1.LastAppliedConfigAnnotation) ||
		strings.HasSuffix(path, deploymentutil.RevisionAnnotation)
}

// OwnershipChange is a change to an object's managedFields.
//
// managedFields can only be written as a whole, and the next server-side apply may prune a field whose owner
// has been dropped. So the change is always applied to the object's latest entries.
type OwnershipChange struct{ From, To []metav1.ManagedFieldsEntry }

// ApplyTo returns the entries now with the change made. A manager that has written since From keeps its entry.
func (c OwnershipChange) ApplyTo(now []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	entries := slices.Clone(now)
	for _, owner := range slices.Concat(c.To, c.From) {
		if !FieldsOf(now, owner).Equals(FieldsOf(c.From, owner)) {
			continue
		}
		isOwner := func(entry metav1.ManagedFieldsEntry) bool { return SameOwner(entry, owner) }
		entries = slices.DeleteFunc(entries, isOwner)
		if i := slices.IndexFunc(c.To, isOwner); i >= 0 {
			entries = append(entries, c.To[i])
		}
	}
	return entries
}
