package credential

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Found is a credential in an object.
type Found struct {
	// Path says which field holds it. An item of a list goes by its name, so that its path outlasts a change of order.
	Path  string
	Value string
	// Guessed is set if nothing says whether it is a credential: it is the value of a variable that a JSON patch does not name.
	Guessed bool
}

// Replace puts what replace returns in place of each credential in a decoded JSON
// document: an object of any kind, a list of them or a patch. It alters the document's maps and lists.
// A credential that is a part of a string is replaced within it.
func Replace(document any, replace func(Found) string) any {
	return replacer(replace).value("", harmless, document)
}

// Find returns the credentials in a decoded JSON document. Those of one path are in order.
func Find(document any) []Found {
	var all []Found
	Replace(document, func(found Found) string {
		all = append(all, found)
		return found.Value
	})
	return all
}

// ReplaceInJSON is Replace for a document that is still encoded. It returns data itself if that is no JSON, or nothing was replaced.
func ReplaceInJSON(data []byte, replace func(Found) string) []byte {
	return replacer(replace).encoded("", data)
}

type replacer func(Found) string

var (
	// schemaFields has the fields that hold no values, though their keys may be called "password".
	schemaFields = []string{"managedFields", "openAPIV3Schema"}
	// unmaskableMaps has the maps of labels and of quantities, in which a mask would select other objects or be invalid.
	unmaskableMaps = []string{
		"labels", "matchLabels", "selector", "nodeSelector",
		"limits", "requests", "hard", "used", "capacity", "allocatable", "allocatedResources", "overhead", "podFixed",
	}
	keyStores = []string{".key", ".p12", ".pfx", ".jks", ".keystore", ".keytab"}
)

// value replaces the credentials in a value, whose name is suspected to some degree.
func (r replacer) value(path string, class nameClass, value any) any {
	switch v := value.(type) {
	case string:
		return r.text(path, v, wholeString(class, v))
	case int64, float64, json.Number: // someone left the quotes off
		if digits := digitsOf(v); class == certain && len(digits) >= minValueLength {
			if replaced := r(Found{Path: path, Value: digits}); replaced != digits {
				return replaced
			}
		}
	case []any:
		r.list(path, class, v)
	case map[string]any:
		r.object(path, class, v)
	}
	return value
}

func digitsOf(number any) string {
	encoded, _ := json.Marshal(number) // it was decoded from JSON
	return string(encoded)
}

// wholeString returns all of a string, less a "Bearer" and a final newline, if that is a credential.
func wholeString(class nameClass, value string) []span {
	if class == harmless {
		return nil
	}
	s := span{len(authScheme.FindString(value)), len(strings.TrimRight(value, "\r\n"))}
	if s.start >= s.end || !class.isCredential(value[s.start:s.end]) {
		return nil
	}
	return []span{s}
}

func (r replacer) list(path string, class nameClass, items []any) {
	var words []string
	for _, item := range items {
		if word, ok := item.(string); ok {
			words = append(words, word)
		}
	}
	if len(words) == len(items) && class != certain {
		for i, word := range r.arguments(path, words) {
			items[i] = word
		}
		return
	}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		items[i] = r.value(fmt.Sprintf("%s[%s]", path, name), class, item)
	}
}

func (r replacer) object(path string, class nameClass, fields map[string]any) {
	for key, value := range fields {
		inner, isMap := value.(map[string]any)
		switch at := path + "." + key; {
		case slices.Contains(schemaFields, key):
		case isMap && slices.Contains(unmaskableMaps, key):
			for name, nested := range inner { // a custom resource may mean something else by the word
				if _, isText := nested.(string); !isText {
					r.object(at, harmless, map[string]any{name: nested})
				}
			}
		case isMap && (key == "stringData" || key == "data" && fields["kind"] == "Secret"):
			r.wholeValues(at, inner, func(_, text string) bool { return !isReferenceOrMask(text) })
		case isMap && key == "binaryData":
			r.wholeValues(at, inner, binaryHoldsCredential)
		case key == "value" && patchesVariable(fields):
			if text, ok := value.(string); ok && certain.isCredential(text) {
				fields[key] = r(Found{Path: at, Value: text, Guessed: true})
			} else {
				fields[key] = r.value(at, harmless, value)
			}
		case key == "value":
			fields[key] = r.value(at, max(class, classifyPair(fields)), value)
		case key == "secretKey" && (fields["remoteRef"] != nil || strings.HasSuffix(path, ".data[]")): // an ExternalSecret names a key of its Secret
		default:
			fields[key] = r.value(at, classifyName(key), value)
		}
	}
}

func patchesVariable(operation map[string]any) bool {
	target, _ := operation["path"].(string)
	return operation["op"] != nil && strings.Contains(target, "/env/") && path.Base(target) == "value"
}

// classifyPair judges the value of a variable, a header or an operation of a JSON patch.
func classifyPair(fields map[string]any) nameClass {
	if target, ok := fields["path"].(string); ok && fields["op"] != nil {
		return classifyName(path.Base(target))
	}
	if fields["effect"] != nil || fields["operator"] != nil { // a taint or a toleration
		return harmless
	}
	name, _ := fields["name"].(string)
	key, _ := fields["key"].(string)
	return max(classifyName(name), classifyName(key))
}

func (r replacer) wholeValues(path string, values map[string]any, isCredential func(key, text string) bool) {
	for key, value := range values {
		if text, ok := value.(string); ok && isCredential(key, text) {
			values[key] = r(Found{Path: path + "." + key, Value: text})
		}
	}
}

func binaryHoldsCredential(key, encoded string) bool {
	content, _ := base64.StdEncoding.DecodeString(encoded) // the server refuses what is not base64
	return !isReferenceOrMask(encoded) &&
		(IsPlaceholder(encoded) || classifyName(key) == certain || slices.Contains(keyStores, path.Ext(key)) || len(findInText(string(content))) > 0)
}

// text replaces the credentials in a string: those that it shows by itself, and those that its place has given away.
func (r replacer) text(path, text string, given []span) string {
	if len(given) == 0 && isOneLineOfJSON(text) { // such as the annotation of what kubectl last applied
		return string(r.encoded(path, []byte(text)))
	}
	return replaceSpans(text, merge(append(findInText(text), given...)), func(value string) string { return r(Found{Path: path, Value: value}) })
}

func isOneLineOfJSON(text string) bool {
	return (strings.HasPrefix(text, `{"`) || strings.HasPrefix(text, `[{`)) && !strings.Contains(strings.TrimSpace(text), "\n") && json.Valid([]byte(text))
}

func (r replacer) encoded(path string, data []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var document any
	if decoder.Decode(&document) != nil {
		return data
	}
	changed := false
	document = replacer(func(found Found) string {
		replacement := r(found)
		changed = changed || replacement != found.Value
		return replacement
	}).value(path, harmless, document)
	if !changed {
		return data
	}
	encoded, _ := json.Marshal(document) // it was decoded from JSON
	return append(encoded, data[decoder.InputOffset():]...)
}
