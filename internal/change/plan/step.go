package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubedry/kubedry/internal/change"
)

// Step is one API request. Its edit is what the dry run predicted.
type Step struct {
	Edit
	Method      string
	ContentType string
	Query       url.Values
	Body        []byte
	// Unchecked is set if the step needs an object that an earlier step creates, so that its dry run could not pass.
	Unchecked bool
	// Lenient is set if the dry run is to validate fields only as strictly as the request itself asks.
	Lenient bool
	// Selector is the label selector by which the command chose the object, if it did.
	Selector string
	// VersionGiven is set if the user gave the object's resourceVersion. Any later write then makes the step stale.
	VersionGiven bool
	// OwnershipChange is set if the request itself writes managedFields.
	// kubectl does that when an object moves from client-side to server-side apply.
	OwnershipChange *OwnershipChange
	// ManagedFields, if not empty, become the object's managedFields after the request.
	ManagedFields []metav1.ManagedFieldsEntry
}

var verbOfMethod = map[string]string{
	http.MethodPost:   "create",
	http.MethodPut:    "update",
	http.MethodPatch:  "patch",
	http.MethodDelete: "delete",
}

// Verb returns the RBAC verb of the step's request.
func (s Step) Verb() string { return verbOfMethod[s.Method] }

func (s Step) isApply() bool { return s.ContentType == string(types.ApplyPatchType) }

// Create returns the step that creates the target with that content, as a field manager.
// A run tries the step again while an object that it needs is still being created.
func Create(t Target, content map[string]any, manager string) (Step, error) {
	body, err := json.Marshal(content)
	return Step{
		Edit:      Edit{Target: t, After: &unstructured.Unstructured{Object: content}, Manager: manager},
		Method:    http.MethodPost,
		Query:     url.Values{"fieldManager": {manager}},
		Body:      body,
		Unchecked: true,
	}, err
}

// Patch returns the step that changes the target from its version now to that content, as a field manager.
func Patch(t Target, now *unstructured.Unstructured, content map[string]any, manager string) (Step, error) {
	present := t.Content(now)
	// Content leaves some annotations out. A patch that set all annotations to null would remove those too.
	hasAnnotations := change.ValuesAt(present, "metadata", "annotations") != nil
	if hasAnnotations && change.ValuesAt(content, "metadata", "annotations") == nil {
		change.ValuesAt(content, "metadata")["annotations"] = map[string]any{}
	}
	from, fromErr := json.Marshal(present)
	to, toErr := json.Marshal(content)
	body, err := jsonpatch.CreateMergePatch(from, to)
	return Step{
		Edit:        Edit{Target: t, Before: now, After: &unstructured.Unstructured{Object: content}, Manager: manager},
		Method:      http.MethodPatch,
		ContentType: string(types.MergePatchType),
		Query:       url.Values{"fieldManager": {manager}},
		Body:        body,
	}, errors.Join(fromErr, toErr, err)
}

// Delete returns the step that deletes the target, and what it owns, if it still has the UID of now.
func Delete(t Target, now *unstructured.Unstructured) (Step, error) {
	body, err := json.Marshal(metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationBackground),
		Preconditions:     metav1.NewUIDPreconditions(string(now.GetUID())),
	})
	return Step{Edit: Edit{Target: t, Before: now}, Method: http.MethodDelete, Body: body}, err
}

// GenerateName returns the prefix of the name that the server is asked to make up for a new object, or "".
func (s Step) GenerateName() string { return s.bodyObject().GetGenerateName() }

// bodyObject returns the request's body as an object. The object is empty if the body is not a JSON object.
func (s Step) bodyObject() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	_ = utiljson.Unmarshal(s.Body, &object.Object)
	return object
}

// withBodyField returns s with one field of its body set to value. A JSON patch gains an operation that sets it.
func (s Step) withBodyField(value any, field ...string) (Step, error) {
	var body any = map[string]any{}
	if len(s.Body) > 0 {
		if err := utiljson.Unmarshal(s.Body, &body); err != nil { // the error might quote a Secret
			return s, fmt.Errorf("the request for %s is not JSON", s.Object)
		}
	}
	switch document := body.(type) {
	case []any:
		document = append(document, map[string]any{"op": "add", "path": "/" + path.Join(field...), "value": value})
		body = document
	case map[string]any:
		if err := unstructured.SetNestedField(document, value, field...); err != nil {
			return s, fmt.Errorf("the request for %s has no proper %s", s.Object, field[0])
		}
	}
	var err error
	s.Body, err = json.Marshal(body)
	return s, err
}
