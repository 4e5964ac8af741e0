package kubectl

import (
	"regexp"
	"slices"
	"strings"
)

func (r *Run) touchesSecrets() bool {
	return r.invocation.namesSecrets() || r.recorder.TouchedSecrets()
}

// cleaner returns a function that makes kubectl's and the server's messages fit to show.
func (r *Run) cleaner() func(string) string {
	if !r.touchesSecrets() {
		return r.names.Replace
	}
	var values []string
	for _, f := range r.invocation.Flags {
		_, value := f.secretValue()
		if f.Name == "patch-file" && f.File != nil {
			value = string(f.File.Data)
		}
		values = append(values, value)
	}
	masker := r.recorder.Masker(values...)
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
