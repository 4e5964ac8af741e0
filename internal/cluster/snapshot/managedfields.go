package snapshot

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kubedry/kubedry/internal/kube"
)

// needsAllManagers reports whether the analysis of one state asks who wrote an object of type t. It does so for custom
// resources and for budgets. Of any other object it asks only who added a finalizer.
func (t Type) needsAllManagers() bool {
	return !kube.Scheme().Recognizes(t.GroupVersionKind()) || t.GroupKind() == kube.KindPodDisruptionBudget
}

// appendValue appends the next value of a decoder to text.
func appendValue(text []byte, decoder *jsontext.Decoder) ([]byte, error) {
	value, err := decoder.ReadValue()
	return append(text, value...), err
}

// appendWithoutManagers is appendValue for an API object. It makes its managedFields null, unless those name a
// finalizer. They are nearly half of the text of a pod, which is then not scanned a second time.
func appendWithoutManagers(text []byte, decoder *jsontext.Decoder) ([]byte, error) {
	return appendObject(text, decoder, `"metadata"`, func(text []byte) ([]byte, error) {
		return appendObject(text, decoder, `"managedFields"`, func(text []byte) ([]byte, error) {
			managers, err := decoder.ReadValue()
			if !bytes.Contains(managers, []byte("f:finalizers")) {
				return append(text, "null"...), err
			}
			return append(text, managers...), err
		})
	})
}

// appendObject is appendValue, but has appendField append the value of one field, if the value is an object.
func appendObject(
	text []byte, decoder *jsontext.Decoder, quotedField string, appendField func(text []byte) ([]byte, error),
) ([]byte, error) {
	if decoder.PeekKind() != '{' {
		return appendValue(text, decoder)
	}
	if _, err := decoder.ReadToken(); err != nil {
		return text, err
	}
	text = append(text, '{')
	for separator := ""; decoder.PeekKind() != '}'; separator = "," {
		name, err := decoder.ReadValue()
		if err != nil {
			return text, err
		}
		text = append(append(append(text, separator...), name...), ':')
		if string(name) == quotedField {
			text, err = appendField(text)
		} else {
			text, err = appendValue(text, decoder)
		}
		if err != nil {
			return text, err
		}
	}
	_, err := decoder.ReadToken()
	return append(text, '}'), err
}
