package credential

import (
	"encoding/json"
	"regexp"
	"strings"
)

// Distinctive returns the credentials of a decoded JSON document that can safely be masked wherever else they turn up.
// It leaves out those that are short, a plain word, or part of a name or an image in the document: masking each
// "postgres" would show what the password is.
func Distinctive(document any) []string {
	found := Find(document)
	if len(found) == 0 {
		return nil
	}
	public := strings.Join(namesIn(document), " ")
	var values []string
	for _, f := range found {
		isCommon := len(f.Value) < minValueLength || plainWord.MatchString(f.Value) || strings.Contains(public, f.Value)
		if !isCommon && !f.Guessed && !IsPlaceholder(f.Value) {
			values = append(values, f.Value)
		}
	}
	return values
}

// DistinctiveInJSON is like Distinctive for a document that is still encoded. It returns nil if data is not JSON.
func DistinctiveInJSON(data []byte) []string {
	var document any
	_ = json.Unmarshal(data, &document)
	return Distinctive(document)
}

// DistinctiveIn is like Distinctive for a Go value, such as a pod's spec or the words of a command.
func DistinctiveIn(value any) []string {
	data, _ := json.Marshal(value) // what cannot be encoded has none
	return DistinctiveInJSON(data)
}

var plainWord = regexp.MustCompile(`^[a-z]{1,10}$`)

// namesIn returns the values of the fields name, namespace and image, at any depth of a document.
func namesIn(document any) (names []string) {
	switch d := document.(type) {
	case []any:
		for _, item := range d {
			names = append(names, namesIn(item)...)
		}
	case map[string]any:
		for key, value := range d {
			if text, ok := value.(string); ok && (key == "name" || key == "namespace" || key == "image") {
				names = append(names, text)
			}
			names = append(names, namesIn(value)...)
		}
	}
	return names
}
