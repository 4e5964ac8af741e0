package plan

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/change"
)

// Create returns the step that makes t as content, for a field manager. It is tried again while what it needs is on its way.
func Create(t Target, content map[string]any, manager string) (Step, error) {
	body, err := json.Marshal(content)
	return Step{
		Edit:   Edit{Target: t, After: &unstructured.Unstructured{Object: content}, Manager: manager},
		Method: http.MethodPost, Query: url.Values{"fieldManager": {manager}}, Body: body, Unchecked: true,
	}, err
}

// Patch returns the step that gives the object now another content.
func Patch(t Target, now *unstructured.Unstructured, content map[string]any, manager string) (Step, error) {
	// Content leaves some annotations out, which must not go when all the others do.
	if change.ValuesAt(content, "metadata", "annotations") == nil && change.ValuesAt(t.Content(now), "metadata", "annotations") != nil {
		change.ValuesAt(content, "metadata")["annotations"] = map[string]any{}
	}
	from, fromErr := json.Marshal(t.Content(now))
	to, toErr := json.Marshal(content)
	body, err := jsonpatch.CreateMergePatch(from, to)
	return Step{
		Edit:   Edit{Target: t, Before: now, After: &unstructured.Unstructured{Object: content}, Manager: manager},
		Method: http.MethodPatch, ContentType: string(types.MergePatchType), Query: url.Values{"fieldManager": {manager}}, Body: body,
	}, errors.Join(fromErr, toErr, err)
}

// Delete returns the step that deletes the object now, and what it owns.
func Delete(t Target, now *unstructured.Unstructured) (Step, error) {
	body, err := json.Marshal(metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationBackground), Preconditions: metav1.NewUIDPreconditions(string(now.GetUID())),
	})
	return Step{Edit: Edit{Target: t, Before: now}, Method: http.MethodDelete, Body: body}, err
}
