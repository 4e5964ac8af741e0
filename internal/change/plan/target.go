package plan

import (
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// Target is an object, or a subresource of an object. Its JSON form is part of the undo file.
type Target struct {
	Object      kube.Ref `json:"object"`
	Group       string   `json:"group,omitempty"`
	Version     string   `json:"version"`
	Resource    string   `json:"resource"`
	Subresource string   `json:"subresource,omitempty"`
}

// TargetOf returns the target for an object of that type.
func TargetOf(t snapshot.Type, object metav1.Object) Target {
	return Target{Object: t.GroupKind().Of(object), Group: t.Group, Version: t.Version, Resource: t.Resource}
}

// FillGroup gives the target's object the API group of its resource. A stored target may have only the latter.
func (t *Target) FillGroup() { t.Object.Group = t.Group }

// GroupResource returns the target's resource with its API group.
func (t Target) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: t.Group, Resource: t.Resource}
}

// Is reports whether the target is of one of those kinds.
func (t Target) Is(kinds ...kube.Kind) bool { return t.Object.Is(kinds...) }

// collectionPath returns the URL path to which the object is posted.
func (t Target) collectionPath() string {
	return snapshot.Type{Group: t.Group, Version: t.Version, Resource: t.Resource}.Path(t.Object.Namespace)
}

// objectPath returns the URL path of the object or subresource.
func (t Target) objectPath() string {
	return path.Join(t.collectionPath(), t.Object.Name, t.Subresource)
}

// Content returns a copy of the fields that users set in a version of the target, without those that the server sets.
func (t Target) Content(object *unstructured.Unstructured) map[string]any {
	return change.Content(object, t.Subresource)
}

// Differences returns the paths at which the contents of two versions of the target differ.
func (t Target) Differences(a, b *unstructured.Unstructured) []string {
	return change.ChangedFields(t.Content(a), t.Content(b))
}

// EditedFields returns the paths at which someone has changed the target between two of its versions.
// Controllers keep writing metadata, so a change to metadata counts only if kubectl made it.
func (t Target) EditedFields(earlier, now *unstructured.Unstructured) []string {
	kubectlOwns := fieldsOfKubectl(now.GetManagedFields())
	kubectlGained := kubectlOwns.Difference(fieldsOfKubectl(earlier.GetManagedFields()))
	return kube.Filter(t.Differences(earlier, now), func(field string) bool {
		if !isMetadata(field) {
			return true
		}
		if within(field, labelsPath) || within(field, annotationsPath) {
			return hasPath(kubectlOwns, field)
		}
		list, _, _ := strings.Cut(field, "[")
		return hasPath(kubectlGained, list)
	})
}
