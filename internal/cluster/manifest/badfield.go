package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// nameBadField returns the error of decoding a document as a T, with the path of the field at fault. The decoder
// gives no index in a list, and no field at all for a bad duration or quantity.
func nameBadField[T any](data []byte, err error) error {
	var document any
	if yaml.UnmarshalStrict(data, &document) != nil {
		return err
	}
	decode := func(part any) error {
		text, _ := json.Marshal(part) // it has been decoded from JSON
		return yaml.UnmarshalStrict(text, new(T))
	}
	path, cause := findBadField(document, decode)
	if path == "" {
		return err
	}
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	message := strings.TrimPrefix(cause.Error(), "json: ")
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](cause); ok {
		message = fmt.Sprintf("want %s, found %s", describeType(wrongType.Type), wrongType.Value)
	}
	return fmt.Errorf("%s: %s", strings.TrimPrefix(path, "."), message)
}

// findBadField returns the path of the innermost part of a value that decode refuses by itself, and the error.
func findBadField(value any, decode func(any) error) (path string, err error) {
	if err = decode(value); err == nil {
		return "", nil
	}
	switch value := value.(type) {
	case map[string]any:
		if decode(map[string]any{}) != nil {
			break
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			alone := func(part any) error { return decode(map[string]any{key: part}) }
			if below, err := findBadField(value[key], alone); err != nil {
				return "." + key + below, err
			}
		}
	case []any:
		if decode([]any{}) != nil {
			break
		}
		for i, item := range value {
			alone := func(part any) error { return decode([]any{part}) }
			if below, err := findBadField(item, alone); err != nil {
				return fmt.Sprintf("[%d]%s", i, below), err
			}
		}
	}
	return "", err
}

// describeType names a Go type as the author of a YAML file would.
func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string (in quotes, if it looks like a number)"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a mapping"
	}
	return "a number"
}
