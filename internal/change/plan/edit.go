package plan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Content returns a copy of what people set in o.
func (t Target) Content(o *unstructured.Unstructured) map[string]any {
	return change.Content(o, t.Subresource)
}

// Differences returns the paths at which the contents of two versions of the target differ.
func (t Target) Differences(a, b *unstructured.Unstructured) []string {
	return change.ChangedFields(t.Content(a), t.Content(b))
}

// Fields returns the paths that an update changes.
func (e Edit) Fields() []string {
	if e.Action() != report.Updated {
		return nil
	}
	return e.Differences(e.Before, e.After)
}

// Edited returns the paths at which someone has changed the target between two of its versions.
// Controllers keep writing metadata, so that counts only where kubectl wrote it.
func (t Target) Edited(earlier, now *unstructured.Unstructured) []string {
	kubectlOwns := fieldsOfKubectl(now.GetManagedFields())
	kubectlGained := kubectlOwns.Difference(fieldsOfKubectl(earlier.GetManagedFields()))
	return slices.DeleteFunc(t.Differences(earlier, now), func(path string) bool {
		switch {
		case !isMetadata(path):
			return false
		case within(path, labelsPath), within(path, "metadata.annotations"):
			return !hasPath(kubectlOwns, path)
		}
		list, _, _ := strings.Cut(path, "[")
		return !hasPath(kubectlGained, list)
	})
}

func fieldsOfKubectl(entries []metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := &fieldpath.Set{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Manager, kube.KubectlAgent) {
			fields = fields.Union(FieldsOf(entries, entry))
		}
	}
	return fields
}

// hasPath reports whether fields has path, or anything below it.
func hasPath(fields *fieldpath.Set, path string) bool {
	found := false
	fields.Iterate(func(field fieldpath.Path) {
		found = found || within(strings.TrimPrefix(field.String(), "."), path)
	})
	return found
}

const labelsPath = "metadata.labels"

func isMetadata(path string) bool { return within(path, "metadata") }

// within reports whether path is parent, or lies below it.
func within(path, parent string) bool {
	rest, found := strings.CutPrefix(path, parent)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// overlapping returns those of paths that are one of others, or lie above or below one.
func overlapping(paths, others []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return !slices.ContainsFunc(others, func(other string) bool { return within(path, other) || within(other, path) })
	})
}
