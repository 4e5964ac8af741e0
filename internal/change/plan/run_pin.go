package plan

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// impossibleVersion is a resourceVersion that no object has. A server-side apply that names it creates its object if
// there is none, and gets a Conflict if there is one. See Update in
// k8s.io/apiserver/pkg/registry/generic/registry/store.go.
const impossibleVersion = "1"

// pinnedTo returns s as a request that the server refuses unless the object is still at the version now.
// If now is nil, the server refuses the request unless the object is absent.
func (s Step) pinnedTo(now *unstructured.Unstructured) (Step, error) {
	switch {
	case now == nil && s.isApply():
		return s.withBodyField(impossibleVersion, "metadata", "resourceVersion")
	case now == nil: // a POST fails by itself if the object is there
		return s, nil
	case s.Method == http.MethodDelete:
		return s.withBodyField(now.GetResourceVersion(), "preconditions", "resourceVersion")
	}
	pinned, err := s.withBodyField(now.GetResourceVersion(), "metadata", "resourceVersion")
	switch {
	case err != nil:
		return s, err
	case s.OwnershipChange != nil:
		return pinned.withBodyField(s.OwnershipChange.ApplyTo(now.GetManagedFields()), "metadata", "managedFields")
	case s.isApply(): // without the UID, the apply would create again an object that has just been deleted
		return pinned.withBodyField(string(now.GetUID()), "metadata", "uid")
	}
	return pinned, nil
}

// isRace reports whether a pinned request was refused because someone else had just written the object.
func isRace(err error) bool {
	return apierrors.IsConflict(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
}

// unpinLastApplied takes the pin out of the last-applied annotation, and returns the applied object without it.
//
// The server copies kubectl's server-side applies into that annotation, where a resourceVersion would break the next
// client-side apply. See k8s.io/apimachinery/pkg/util/managedfields/internal/lastappliedupdater.go.
func (c Client) unpinLastApplied(
	ctx context.Context, s Step, applied *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	if !s.isApply() || s.VersionGiven {
		return applied, nil
	}
	pinned := applied.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	lastApplied := &unstructured.Unstructured{}
	if err := lastApplied.UnmarshalJSON([]byte(pinned)); err != nil || lastApplied.GetResourceVersion() == "" {
		return applied, nil
	}
	lastApplied.SetResourceVersion("")
	lastApplied.SetUID(s.bodyObject().GetUID())
	unpinned, err := lastApplied.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if err := c.replaceLastApplied(ctx, s.Target, pinned, string(unpinned)); err != nil {
		return nil, err
	}
	// The stored object may hold what others have written since, which is not the step's doing.
	result := applied.DeepCopy()
	annotations := result.GetAnnotations()
	annotations[corev1.LastAppliedConfigAnnotation] = string(unpinned)
	result.SetAnnotations(annotations)
	return result, nil
}

// replaceLastApplied gives the last-applied annotation another text, and leaves it to the managers that own it.
// It does nothing if someone else has applied the object since.
func (c Client) replaceLastApplied(ctx context.Context, t Target, oldText, newText string) error {
	for range maxRetries {
		now, err := c.Get(ctx, t)
		if err != nil || now == nil || now.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != oldText {
			return err
		}
		patched, err := c.patchMetadata(ctx, t, metav1.ObjectMeta{
			ResourceVersion: now.GetResourceVersion(),
			Annotations:     map[string]string{corev1.LastAppliedConfigAnnotation: newText},
		})
		switch {
		case isRace(err):
			continue
		case IsRefusal(err): // the apply has been made all the same
			return nil
		case err != nil:
			return err
		}
		return c.changeOwnership(ctx, t, OwnershipChange{From: patched.GetManagedFields(), To: now.GetManagedFields()})
	}
	return nil
}
