package helm

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

var (
	// setFlag matches the flags that give values on the command line. Its group is set if the value is attached.
	setFlag = regexp.MustCompile(`^--set(?:-string|-json|-literal)?(?:$|(=))`)
	// nextKey matches where the list of one such flag goes on.
	nextKey = regexp.MustCompile(`[^\\](,[\w.\[\]\\/-]+=)`)
)

// Display returns the command as the user typed it, with its credentials masked.
// It also masks each value of --set for which isSecret is true, or is true of one of its items.
func (c Command) Display(isSecret func(value string) bool) string {
	words := slices.Clone(c.typed)
	for i, word := range c.typed {
		match := setFlag.FindStringSubmatch(word)
		switch {
		case match == nil:
		case match[1] != "":
			words[i] = match[0] + maskAssignments(match[0], word[len(match[0]):], isSecret)
		case i+1 < len(words):
			words[i+1] = maskAssignments(match[0], words[i+1], isSecret)
		}
	}
	return strings.Join(textfmt.Each(credential.MaskArguments(words), textfmt.ShellWord), " ")
}

// maskAssignments masks the secret values in the value of a flag, which is a list such as a=1,b={2,3}.
func maskAssignments(flagName, list string, isSecret func(string) bool) string {
	assignment, rest := list, ""
	if at := nextKey.FindStringSubmatchIndex(list); at != nil && !strings.HasPrefix(flagName, "--set-literal") {
		assignment = list[:at[2]]
		rest = "," + maskAssignments(flagName, list[at[2]+1:], isSecret)
	}
	key, value, hasKey := strings.Cut(assignment, "=")
	items := strings.FieldsFunc(strings.ReplaceAll(assignment, `\`, ""), func(r rune) bool {
		return strings.ContainsRune(`=,{}[]":`, r)
	})
	switch {
	case !hasKey && slices.ContainsFunc(items, isSecret): // --set-json may be given a whole object
		return credential.Mask + rest
	case hasKey && value != "" && (isSecret(value) || slices.ContainsFunc(items[min(1, len(items)):], isSecret)):
		if strings.HasPrefix(key, "{") {
			return credential.Mask + rest
		}
		return key + "=" + credential.Mask + rest
	}
	return assignment + rest
}

// minEmbedded is the length from which a value counts as secret if a Secret has it within a longer one, as in a URL.
const minEmbedded = 4

// SecretFinder returns a function that reports whether a value is in one of the revision's Secrets, hooks included.
func (r *Revision) SecretFinder() func(value string) bool {
	objects := objectsIn(r.Manifest)
	for _, hook := range r.Hooks {
		objects = append(objects, objectsIn(hook.Manifest)...)
	}
	var secrets []string
	for _, object := range objects {
		if !kube.RefOf(object).Is(kube.KindSecret) {
			continue
		}
		for _, field := range []string{"data", "stringData"} {
			for _, value := range change.ValuesAt(object.Object, field) {
				text := fmt.Sprint(value)
				decoded, _ := base64.StdEncoding.DecodeString(text)
				secrets = append(secrets, text, string(decoded))
			}
		}
	}
	return func(value string) bool {
		return slices.ContainsFunc(secrets, func(secret string) bool {
			return secret == value || len(value) >= minEmbedded && strings.Contains(secret, value)
		})
	}
}

// Credentials returns the values in the command line that are recognizable as credentials.
func (c Command) Credentials() []string { return credential.DistinctiveIn(c.typed) }
