package plan

import (
	"context"
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// noObjectsVersion is a resourceVersion that no object has. A server-side apply that names it
// creates its object if there is none, and gets a Conflict if there is one.
const noObjectsVersion = "1"

func (s Step) isApply() bool { return s.ContentType == string(types.ApplyPatchType) }

// pinnedTo returns s as a request that the server refuses unless the object is still that very version, or with nil absent.
func (s Step) pinnedTo(now *unstructured.Unstructured) (Step, error) {
	switch {
	case now == nil && s.isApply():
		return s.with(noObjectsVersion, "metadata", "resourceVersion")
	case now == nil: // a POST fails by itself if the object is there
		return s, nil
	case s.Method == http.MethodDelete:
		return s.with(now.GetResourceVersion(), "preconditions", "resourceVersion")
	}
	pinned, err := s.with(now.GetResourceVersion(), "metadata", "resourceVersion")
	switch {
	case err != nil:
		return s, err
	case s.Handover != nil:
		return pinned.with(s.Handover.On(now.GetManagedFields()), "metadata", "managedFields")
	case s.isApply(): // without the UID, it would create the object again if that had just been deleted
		return pinned.with(string(now.GetUID()), "metadata", "uid")
	}
	return pinned, nil
}

// isRace reports whether a pinned request was refused because the object had just been written.
func isRace(err error) bool {
	return apierrors.IsConflict(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
}

// unpinLastApplied takes the pin out of the last-applied annotation, and returns the object as it is then.
// The server copies kubectl's server-side applies there, and a resourceVersion in it would break the next client-side apply.
func (c Client) unpinLastApplied(ctx context.Context, s Step, applied *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	text := applied.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	config := &unstructured.Unstructured{}
	if !s.isApply() || s.NamesVersion || config.UnmarshalJSON([]byte(text)) != nil || config.GetResourceVersion() == "" {
		return applied, nil
	}
	config.SetResourceVersion("")
	config.SetUID(s.sent().GetUID())
	unpinned, err := config.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if err := c.replaceLastApplied(ctx, s.Target, text, string(unpinned)); err != nil {
		return nil, err
	}
	// The object may now hold what others have written since, which is not the step's doing.
	result := applied.DeepCopy()
	annotations := result.GetAnnotations()
	annotations[corev1.LastAppliedConfigAnnotation] = string(unpinned)
	result.SetAnnotations(annotations)
	return result, nil
}

// replaceLastApplied gives the annotation another text and leaves it to its owners, unless someone else has applied since.
func (c Client) replaceLastApplied(ctx context.Context, t Target, old, text string) error {
	for range retries {
		now, err := c.Get(ctx, t)
		if err != nil || now == nil || now.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != old {
			return err
		}
		body, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: now.GetResourceVersion(), Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: text},
		}})
		if err != nil {
			return err
		}
		patched, _, err := c.send(ctx, Step{Edit: Edit{Target: t}, Method: http.MethodPatch, ContentType: string(types.MergePatchType), Body: body})
		switch {
		case isRace(err):
		case IsRefusal(err): // the apply has been made all the same
			return nil
		case err != nil:
			return err
		default:
			return c.handOver(ctx, t, Handover{From: patched.GetManagedFields(), To: now.GetManagedFields()})
		}
	}
	return nil
}
