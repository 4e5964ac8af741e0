package credential

import (
	"encoding/base64"
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// Found is a credential in an object.
type Found struct {
	// Path says which field holds it. A list's item goes by its name, so its path survives a change of order.
	Path  string
	Value string
	// Guessed is set if nothing says whether the value is a credential: a JSON patch gives it to an environment
	// variable that the patch does not name.
	Guessed bool
}

// Replace puts what replace returns in place of each credential in a decoded JSON
// document: an object of any kind, a list of them or a patch. It alters the document's maps and lists.
// A credential that is a part of a string is replaced within it.
func Replace(document any, replace func(Found) string) any {
	return replacer(replace).value("", harmless, document)
}

// Find returns the credentials in a decoded JSON document. Those that share a path are in the order of their text.
func Find(document any) []Found {
	var all []Found
	Replace(document, func(found Found) string {
		all = append(all, found)
		return found.Value
	})
	return all
}

// ReplaceInJSON is like Replace for a document that is still encoded. It returns data itself if data is not JSON,
// or if nothing was replaced.
func ReplaceInJSON(data []byte, replace func(Found) string) []byte {
	return replacer(replace).encoded("", data)
}

// replacer returns the text to put in place of a credential. Its methods walk a document and apply it.
type replacer func(Found) string

var (
	// schemaFields has the fields that hold no values, though their keys may be called "password".
	schemaFields = []string{"managedFields", "openAPIV3Schema"}
	// unmaskableMaps has the maps of labels and of quantities, where a mask would select other objects or be invalid.
	unmaskableMaps = []string{
		"labels", "matchLabels", "selector", "nodeSelector",
		"limits", "requests", "hard", "used", "capacity", "allocatable", "allocatedResources", "overhead", "podFixed",
	}
	keyStores = []string{".key", ".p12", ".pfx", ".jks", ".keystore", ".keytab"}
)

// value replaces the credentials in a value whose name is of a class, and returns the result.
func (r replacer) value(path string, class nameClass, value any) any {
	switch v := value.(type) {
	case string:
		return r.text(path, v, wholeString(class, v))
	case int64, float64, json.Number: // someone left the quotes off
		digits := digitsOf(v)
		if class == certain && len(digits) >= minValueLength {
			replaced := r(Found{Path: path, Value: digits})
			if replaced != digits {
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

// wholeString returns the span of a string, without a "Bearer" and a final newline, if all of that is a credential.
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
		items[i] = r.value(path+"["+name+"]", class, item)
	}
}

func (r replacer) object(path string, class nameClass, fields map[string]any) {
	for key, value := range fields {
		inner, isMap := value.(map[string]any)
		at := path + "." + key
		switch {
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
		case key == "secretKey" && (fields["remoteRef"] != nil || strings.HasSuffix(path, ".data[]")):
			// An ExternalSecret names a key of its Secret here.
		default:
			fields[key] = r.value(at, classifyName(key), value)
		}
	}
}

// patchesVariable reports whether an object is an operation of a JSON patch that sets an environment variable's value.
func patchesVariable(operation map[string]any) bool {
	target, _ := operation["path"].(string)
	return operation["op"] != nil && strings.Contains(target, "/env/") && path.Base(target) == "value"
}

// classifyPair returns the class of the field "value" of a variable, a header or an operation of a JSON patch.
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

// wholeValues replaces each string of a map that isCredential accepts, as a whole.
func (r replacer) wholeValues(path string, values map[string]any, isCredential func(key, text string) bool) {
	for key, value := range values {
		if text, ok := value.(string); ok && isCredential(key, text) {
			values[key] = r(Found{Path: path + "." + key, Value: text})
		}
	}
}

// binaryHoldsCredential reports whether an entry of a ConfigMap's binaryData has a credential in it.
func binaryHoldsCredential(key, encoded string) bool {
	if isReferenceOrMask(encoded) {
		return false
	}
	if IsPlaceholder(encoded) || classifyName(key) == certain || slices.Contains(keyStores, path.Ext(key)) {
		return true
	}
	content, _ := base64.StdEncoding.DecodeString(encoded) // the server refuses what is not base64
	return len(findInText(string(content))) > 0
}

// text replaces the credentials in a string: those that it shows by itself, and the given spans, which the caller
// has found from where the string is.
func (r replacer) text(path, text string, given []span) string {
	if len(given) == 0 && isOneLineOfJSON(text) { // such as the annotation of what kubectl last applied
		return string(r.encoded(path, []byte(text)))
	}
	spans := merge(append(findInText(text), given...))
	return replaceSpans(text, spans, func(value string) string { return r(Found{Path: path, Value: value}) })
}

func isOneLineOfJSON(text string) bool {
	startsAsJSON := strings.HasPrefix(text, `{"`) || strings.HasPrefix(text, `[{`)
	return startsAsJSON && !strings.Contains(strings.TrimSpace(text), "\n") && json.Valid([]byte(text))
}

// encoded replaces the credentials in a JSON document, and keeps whatever text follows the document.
func (r replacer) encoded(path string, data []byte) []byte {
	document, length, err := decodeDocument(data)
	if err != nil {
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
	return append(encoded, data[length:]...)
}
