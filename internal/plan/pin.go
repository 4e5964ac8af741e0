package plan

import (
	"context"
	"encoding/json"
	"errors"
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
	if err != nil || !s.isApply() {
		return pinned, err
	}
	// Without the UID, an apply would create the object again if it had just been deleted.
	return pinned.with(string(now.GetUID()), "metadata", "uid")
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
	unpinned, configErr := config.MarshalJSON()

	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value string `json:"value"`
	}
	const path = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration"
	body, err := json.Marshal([]operation{{"test", path, text}, {"replace", path, string(unpinned)}})
	if err := errors.Join(configErr, err); err != nil {
		return nil, err
	}
	_, _, err = c.send(ctx, Step{Edit: s.Edit, Method: http.MethodPatch, ContentType: string(types.JSONPatchType), Body: body})
	if IsRefusal(err) { // someone else has applied since
		return applied, nil
	}
	if err != nil {
		return nil, err
	}
	// The answer to the patch may hold what others have written since, which is not the step's doing.
	result := applied.DeepCopy()
	annotations := result.GetAnnotations()
	annotations[corev1.LastAppliedConfigAnnotation] = string(unpinned)
	result.SetAnnotations(annotations)
	return result, c.setOwners(ctx, s.Target, applied.GetManagedFields())
}
