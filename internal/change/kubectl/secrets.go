package kubectl

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/credential"
)

func (r *Run) touchesSecrets() bool {
	return r.invocation.namesSecrets() || r.recorder.TouchedSecrets()
}

// hideInput has the recorder mask the credentials that the line gives, since kubectl may quote them before it has sent any.
func (r *Run) hideInput() {
	words := slices.Clone(r.invocation.Args)
	for _, f := range r.invocation.Flags {
		words = append(words, "--"+f.Name, f.Value)
	}
	r.recorder.Hide(credential.DistinctiveIn(words)...)
}

// masker returns a function that makes kubectl's and the server's messages fit to show.
func (r *Run) masker() func(string) string {
	masker := r.recorder.ValueMasker()
	if r.touchesSecrets() {
		for _, f := range r.invocation.Flags {
			_, value := f.secretValue()
			if f.Name == "patch-file" && f.File != nil {
				value = string(f.File.Data)
			}
			r.recorder.Hide(value)
		}
		masker = r.recorder.StrictMasker()
	}
	return func(text string) string { return masker(r.names.Replace(text)) }
}

// namesSecrets reports whether the line itself is about Secrets.
func (l Line) namesSecrets() bool {
	return slices.ContainsFunc(slices.Concat(l.Path, l.Args), secretType.MatchString)
}

var secretType = regexp.MustCompile(`(?i)(^|,)secrets?($|[,./])`)

// secretValue splits a flag that may hold a Secret's value into what can be shown and what cannot.
func (f Flag) secretValue() (shown, value string) {
	switch f.Name {
	case "from-literal":
		if key, value, ok := strings.Cut(f.Value, "="); ok {
			return key + "=", value
		}
		return "", f.Value
	case "patch", "docker-password":
		return "", f.Value
	}
	return f.Value, ""
}
