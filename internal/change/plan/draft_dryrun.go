package plan

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/kube"
)

func (c Client) dryRun(ctx context.Context, s Step) (answer *unstructured.Unstructured, code int, err error) {
	query := url.Values{}
	maps.Copy(query, s.Query)
	query.Set("dryRun", metav1.DryRunAll)
	if s.Query = query; s.Method != http.MethodDelete {
		query.Set("fieldValidation", metav1.FieldValidationStrict)
	} else if s, err = s.with([]any{metav1.DryRunAll}, "dryRun"); err != nil { // a deletion that has a body ignores its query
		return nil, 0, err
	}
	return c.send(ctx, s)
}

// wouldPass reports whether a creation was refused only because the earlier steps have not happened.
func (d *Draft) wouldPass(s Step, err error) bool {
	if !IsRefusal(err) {
		return false
	}
	if apierrors.IsAlreadyExists(err) {
		return d.hasDeleted(s.Target)
	}
	return slices.ContainsFunc(d.Steps(), func(earlier Step) bool {
		missing := regexp.MustCompile(`[" /]` + regexp.QuoteMeta(earlier.Object.Name) + `"?:? (not|was) found`)
		defines := earlier.Is(kube.KindCustomResourceDefinition) && earlier.Object.Name == s.GroupResource().String() && apierrors.IsNotFound(err)
		return earlier.Before == nil && (defines || missing.MatchString(err.Error()))
	})
}

// followUp foretells a second patch to an object, though the server knows nothing of the first, whose result is given.
// kubectl sends such patches to hand the fields of a client-side apply over to a server-side one, each made from the last answer.
func (d *Draft) followUp(ctx context.Context, s Step, first *unstructured.Unstructured) (*unstructured.Unstructured, int, error) {
	switch types.PatchType(s.ContentType) {
	case types.JSONPatchType:
		patch, err := jsonpatch.DecodePatch(s.Body)
		if err != nil {
			return nil, 0, err
		}
		data, err := first.MarshalJSON()
		if err == nil {
			data, err = patch.Apply(data)
		}
		answer := &unstructured.Unstructured{}
		if err != nil || answer.UnmarshalJSON(data) != nil {
			return d.client.dryRun(ctx, s)
		}
		return answer, http.StatusOK, nil
	case types.ApplyPatchType:
		s.Query = url.Values{"fieldManager": {s.Manager}, "force": {"true"}} // its conflicts would be with values that the first replaces
		answer, code, err := d.client.dryRun(ctx, s)
		if err != nil {
			return nil, 0, err
		}
		isOther := func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager != s.Manager || e.Operation != metav1.ManagedFieldsOperationApply
		}
		result := first.DeepCopy()
		result.SetManagedFields(append(
			slices.DeleteFunc(first.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return !isOther(e) }),
			slices.DeleteFunc(answer.GetManagedFields(), isOther)...))
		return result, code, nil
	}
	return d.client.dryRun(ctx, s)
}
