package snapshot

import (
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/kubedry/kubedry/internal/kube"
)

// kubernetesRules makes jsonv2 read a struct as Kubernetes does: like encoding/json, but with case-sensitive names.
// Errors in the manner of encoding/json would cost a second pass over each item.
var kubernetesRules = jsonv2.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsonv2.MatchCaseInsensitiveNames(false),
	jsonv1.ReportErrorsWithLegacySemantics(false),
)

// Decode returns an item of type t, with its apiVersion and kind set. A server leaves those out of a list's items.
// The value shares no memory with item.
func (t Type) Decode(item []byte) (Value, error) { return t.decodeBy(kubernetesRules, item) }

// decodeBy is Decode with the given rules for structs.
func (t Type) decodeBy(rules jsonv2.Options, item []byte) (Value, error) {
	value := t.newValue()
	if custom, isCustom := value.(*unstructured.Unstructured); isCustom {
		// Only Kubernetes' own decoder makes an int64 of a whole number.
		if err := utiljson.Unmarshal(item, &custom.Object); err != nil {
			return nil, err
		}
	} else if jsonv2.Unmarshal(item, value, rules) != nil {
		// The error is to be in the words of the API server, which quote no string. One might be a credential.
		value = t.newValue()
		if err := utiljson.Unmarshal(item, value); err != nil {
			return nil, err
		}
	}
	if value.GetName() == "" {
		return nil, fmt.Errorf("the %s has no name", t.Kind)
	}
	value.GetObjectKind().SetGroupVersionKind(t.GroupVersionKind())
	return value, nil
}

// itemError returns the error for the item at an index of a list that could not be decoded.
func (t Type) itemError(index int, cause error) error {
	return fmt.Errorf("item %d of %s cannot be read: %w", index+1, t.GroupResource(), cause)
}

// newValue returns an empty object of type t.
func (t Type) newValue() Value {
	typed, _ := kube.Scheme().New(t.GroupVersionKind())
	if known, ok := typed.(Value); ok {
		return known
	}
	if t.IsMetrics() && t.Kind == "PodMetrics" { // its versions differ only in name
		return &metrics.PodMetrics{}
	}
	return &unstructured.Unstructured{}
}
