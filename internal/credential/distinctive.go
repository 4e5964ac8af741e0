package credential

import (
	"encoding/json"
	"regexp"
	"strings"
)

// Distinctive returns the credentials of a decoded JSON document that are worth knowing elsewhere. It leaves out
// those that are short, a plain word, or part of a name or an image there: masking each "postgres" would tell what the password is.
func Distinctive(document any) []string {
	found := Find(document)
	if len(found) == 0 {
		return nil
	}
	public := strings.Join(namesIn(document), " ")
	var values []string
	for _, f := range found {
		if !f.Guessed && len(f.Value) >= minValueLength && !IsPlaceholder(f.Value) && !plainWord.MatchString(f.Value) && !strings.Contains(public, f.Value) {
			values = append(values, f.Value)
		}
	}
	return values
}

// DistinctiveInJSON is Distinctive for a document that is still encoded. What is no JSON has none.
func DistinctiveInJSON(data []byte) []string {
	var document any
	_ = json.Unmarshal(data, &document)
	return Distinctive(document)
}

// DistinctiveIn is Distinctive for a Go value, such as a pod's spec or the words of a command.
func DistinctiveIn(value any) []string {
	data, _ := json.Marshal(value) // what cannot be encoded has none
	return DistinctiveInJSON(data)
}

var plainWord = regexp.MustCompile(`^[a-z]{1,10}$`)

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
