package kubectl

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/credential"
)

func (r *Run) touchesSecrets() bool {
	return r.invocation.namesSecrets() || r.recorder.TouchedSecrets()
}

// hideInput tells the recorder the credentials in the line, since kubectl may quote one before it sends a request.
func (r *Run) hideInput() {
	words := slices.Clone(r.invocation.Args)
	for _, f := range r.invocation.Flags {
		words = append(words, "--"+f.Name, f.Value)
	}
	r.recorder.Hide(credential.DistinctiveIn(words)...)
}

// masker returns the Masker for kubectl's and the server's messages. It also gives input files their own names back.
func (r *Run) masker() change.Masker {
	mask := r.recorder.ValueMasker()
	if r.touchesSecrets() {
		r.hideSecretFlags()
		mask = r.recorder.StrictMasker()
	}
	return func(text string) string { return mask(r.fileNames.Replace(text)) }
}

// hideSecretFlags tells the recorder the flags' values that may be those of a Secret.
func (r *Run) hideSecretFlags() {
	for _, f := range r.invocation.Flags {
		_, value := f.secretValue()
		if f.Name == "patch-file" && f.File != nil {
			value = string(f.File.Data)
		}
		r.recorder.Hide(value)
	}
}

// namesSecrets reports whether the line itself is about Secrets.
func (l Line) namesSecrets() bool {
	return slices.ContainsFunc(slices.Concat(l.Path, l.Args), secretType.MatchString)
}

// secretType matches the resource in arguments such as secret, secrets.v1, secret/db and configmap,secret.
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
