package change

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/credential"
)

// Masker returns a text with credentials hidden.
type Masker func(text string) string

var secrets = corev1.Resource("secrets")

// echo matches where kubectl and the API server repeat a whole object or
// patch, or a value of the wrong type.
var echo = regexp.MustCompile(`(\{\\*"|\[\{|map\[).*[}\]]|\{Value:[^}]*\}`)

// TouchedSecrets reports whether any request was about Secrets.
func (r *Recorder) TouchedSecrets() bool {
	return r.saw(func(q Request) bool { return q.Resource == secrets })
}

// Hide has values masked as if they had gone by in a request.
func (r *Recorder) Hide(values ...string) {
	values = slices.DeleteFunc(slices.Clone(values), isPlaceholder)
	if r.known.Add(values...); r.OnHide != nil && len(values) > 0 {
		r.OnHide(values)
	}
}

func isPlaceholder(value string) bool {
	plain := snapshot.Placeholder("")
	return value == string(plain) || value == base64.StdEncoding.EncodeToString(plain)
}

// learn hides the credentials in the bodies of a request, and all values if it is about Secrets.
func (r *Recorder) learn(resource schema.GroupResource, bodies ...[]byte) {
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

// MessageMasker returns a function that makes a command's and the server's messages fit to show.
// It is Masker if any request was about Secrets, and otherwise ValueMasker.
func (r *Recorder) MessageMasker() Masker {
	if r.TouchedSecrets() {
		return r.StrictMasker()
	}
	return r.ValueMasker()
}

// ValueMasker returns a function that masks the credentials and the values of Secrets that have gone by, and no others.
// Those are left to package publish, which masks a whole report.
func (r *Recorder) ValueMasker() func(string) string { return r.known.MaskValues }

// Masker is ValueMasker, and also masks each object that a message repeats, since that may be a Secret.
func (r *Recorder) StrictMasker() func(string) string { return withEchoes(r.ValueMasker()) }

// MaskerOf is Masker for the values of those Secrets, decoded from JSON.
func MaskerOf(secrets ...any) func(string) string {
	var known credential.Known
	known.Add(slices.DeleteFunc(secretValuesIn(secrets, false), isPlaceholder)...)
	return withEchoes(known.MaskValues)
}

func withEchoes(values func(string) string) func(string) string {
	return func(text string) string { return values(echo.ReplaceAllString(text, credential.Mask)) }
}

// secretValuesIn returns the values in a Secret, a list of them or a patch to one, decoded from JSON.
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
	case float64: // someone left the quotes off
		if isValue {
			values = append(values, strconv.FormatFloat(d, 'f', -1, 64))
		}
	case []any:
		for _, item := range d {
			values = append(values, secretValuesIn(item, isValue)...)
		}
	case map[string]any:
		for key, item := range d {
			values = append(values, secretValuesIn(item, isValue || key == "data" || key == "stringData" || key == "value")...)
		}
	}
	return values
}
