package kubectl

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/change"
)

var secrets = corev1.Resource("secrets")

const mask = "MASKED"

// shortestMasked is the length below which a value is masked only where it is
// quoted whole. Masking each "1" or "db" would wreck the message, and give the value away.
const shortestMasked = 6

// echo matches where kubectl and the API server repeat a whole object or
// patch, or a value of the wrong type.
var echo = regexp.MustCompile(`(\{\\*"|\[\{|map\[).*[}\]]|\{Value:[^}]*\}`)

func (r *Run) touchesSecrets() bool {
	return r.invocation.namesSecrets() || slices.ContainsFunc(r.recorder.requests(), func(q change.Request) bool { return q.Resource == secrets })
}

// cleaner returns a function that makes kubectl's and the server's messages fit to show.
func (r *Run) cleaner() func(string) string {
	if !r.touchesSecrets() {
		return r.names.Replace
	}
	values := r.recorder.secretValues()
	for _, f := range r.invocation.Flags {
		_, value := f.secretValue()
		if f.Name == "patch-file" && f.File != nil {
			value = string(f.File.Data)
		}
		values = append(values, value)
	}
	masker := newMasker(values)
	return func(text string) string { return masker.Replace(echo.ReplaceAllString(r.names.Replace(text), mask)) }
}

// newMasker masks values as they are, as Go and JSON quote them, and in base64.
func newMasker(values []string) *strings.Replacer {
	var forms []string
	for _, value := range values {
		if value == "" {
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
		pairs = append(pairs, form, mask)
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
