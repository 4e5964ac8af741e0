package change

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
)

// Masker returns a text with credentials hidden.
type Masker func(text string) string

var secrets = corev1.Resource("secrets")

// quotedObject matches where a message of kubectl or the API server repeats a whole object, a patch, or a value of
// the wrong type.
var quotedObject = regexp.MustCompile(`(\{\\*"|\[\{|map\[).*[}\]]|\{Value:[^}]*\}`)

// TouchedSecrets reports whether any request was about Secrets.
func (r *Recorder) TouchedSecrets() bool {
	return r.saw(func(q Request) bool { return q.Resource == secrets })
}

// Hide adds values to those that the recorder's maskers hide, as if they had been in a request.
func (r *Recorder) Hide(values ...string) {
	values = withoutPlaceholders(values)
	r.known.Add(values...)
	if r.OnHide != nil && len(values) > 0 {
		r.OnHide(values)
	}
}

// HideSecret is Hide for all values of a Secret that has been decoded from JSON.
func (r *Recorder) HideSecret(secret map[string]any) { r.Hide(secretValuesIn(secret, false)...) }

// withoutPlaceholders leaves out the value that a snapshot has in place of each Secret's own. That is no secret.
func withoutPlaceholders(values []string) []string {
	return kube.Filter(values, func(value string) bool {
		decoded, _ := base64.StdEncoding.DecodeString(value)
		return !snapshot.IsPlaceholder("", []byte(value)) && !snapshot.IsPlaceholder("", decoded)
	})
}

// learnCredentials hides the credentials in the bodies of a request. If it is about Secrets, it hides all values.
func (r *Recorder) learnCredentials(resource schema.GroupResource, bodies ...[]byte) {
	for _, body := range bodies {
		var document any
		if json.Unmarshal(body, &document) != nil {
			continue
		}
		if resource == secrets {
			r.Hide(secretValuesIn(document, false)...)
		} else {
			r.Hide(credential.Distinctive(document)...)
		}
	}
}

// ValueMasker returns a Masker for the credentials and the values of Secrets that the recorder has seen.
// It hides no other credential. Package render does that, for a whole report.
func (r *Recorder) ValueMasker() Masker { return r.known.MaskValues }

// StrictMasker is like ValueMasker, but also hides each object that a message quotes, since that may be a Secret.
func (r *Recorder) StrictMasker() Masker { return alsoMaskingObjects(r.ValueMasker()) }

// MessageMasker returns the Masker for the messages of a command and of the server.
// That is StrictMasker if any request so far was about Secrets, and otherwise ValueMasker.
func (r *Recorder) MessageMasker() Masker {
	if r.TouchedSecrets() {
		return r.StrictMasker()
	}
	return r.ValueMasker()
}

// MaskerOf is like Recorder.StrictMasker, for the values of the given Secrets, each decoded from JSON.
func MaskerOf(secrets ...any) Masker {
	var known credential.Known
	known.Add(withoutPlaceholders(secretValuesIn(secrets, false))...)
	return alsoMaskingObjects(known.MaskValues)
}

func alsoMaskingObjects(maskValues Masker) Masker {
	return func(text string) string { return maskValues(quotedObject.ReplaceAllString(text, credential.Mask)) }
}

// secretValuesIn returns the values in a Secret, a list of Secrets or a patch to one, decoded from JSON.
// It returns a value in base64 both as it is and decoded. isValue is set below a field that holds values.
func secretValuesIn(document any, isValue bool) []string {
	var values []string
	switch d := document.(type) {
	case string:
		if isValue {
			values = append(values, d)
			if plain, err := base64.StdEncoding.DecodeString(d); err == nil {
				values = append(values, string(plain))
			}
		}
	case float64: // the manifest has a number where a string belongs
		if isValue {
			values = append(values, strconv.FormatFloat(d, 'f', -1, 64))
		}
	case []any:
		for _, item := range d {
			values = append(values, secretValuesIn(item, isValue)...)
		}
	case map[string]any:
		for key, item := range d {
			holdsValues := key == "data" || key == "stringData" || key == "value" // the last is in a JSON patch
			values = append(values, secretValuesIn(item, isValue || holdsValues)...)
		}
	}
	return values
}
