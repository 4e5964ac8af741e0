package change

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/snapshot"
)

var secrets = corev1.Resource("secrets")

// Mask stands where a Secret's value would.
const Mask = "MASKED"

// shortestMasked is the length below which a value is masked only where it is
// quoted whole. Masking each "1" or "db" would wreck the message, and give the value away.
const shortestMasked = 6

// echo matches where kubectl and the API server repeat a whole object or
// patch, or a value of the wrong type.
var echo = regexp.MustCompile(`(\{\\*"|\[\{|map\[).*[}\]]|\{Value:[^}]*\}`)

// TouchedSecrets reports whether any request was about Secrets.
func (r *Recorder) TouchedSecrets() bool {
	return r.saw(func(q Request) bool { return q.Resource == secrets })
}

// Masker returns a function that makes a command's and the server's messages fit
// to show. It hides the values of the Secrets that went by, and also those given.
func (r *Recorder) Masker(also ...string) func(string) string {
	return withEchoes(r.ValueMasker(also...))
}

// MaskerOf is Masker for the values of those Secrets, decoded from JSON.
func MaskerOf(secrets ...any) func(string) string {
	return withEchoes(newMasker(secretValuesIn(secrets, false)).Replace)
}

func withEchoes(values func(string) string) func(string) string {
	return func(text string) string { return values(echo.ReplaceAllString(text, Mask)) }
}

// Cleaner is Masker if any request was about Secrets, and otherwise leaves a text as it is.
func (r *Recorder) Cleaner() func(string) string {
	if r.TouchedSecrets() {
		return r.Masker()
	}
	return func(text string) string { return text }
}

// ValueMasker is Masker for a text that quotes no object.
func (r *Recorder) ValueMasker(also ...string) func(string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return newMasker(slices.Concat(r.secrets, also)).Replace
}

// newMasker masks values as they are, as Go and JSON quote them, and in base64.
func newMasker(values []string) *strings.Replacer {
	var forms []string
	for _, value := range values {
		if value == "" || value == string(snapshot.Placeholder("")) {
			continue
		}
		quoted := strconv.Quote(value)
		if len(value) < shortestMasked {
			forms = append(forms, quoted)
			continue
		}
		forms = append(forms, value, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value)))
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, Mask)
	}
	return strings.NewReplacer(pairs...)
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
