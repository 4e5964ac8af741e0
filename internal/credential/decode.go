package credential

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// decodeDocument decodes the JSON value at the start of data, as encoding/json does with UseNumber, and returns its
// length. It leaves the content of schemaFields undecoded, since that is not searched, and is half of a pod's text.
func decodeDocument(data []byte) (document any, length int, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	document, err = decodeValue(decoder)
	return document, int(decoder.InputOffset()), err
}

func decodeValue(decoder *jsontext.Decoder) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return decodeFields(decoder)
	case '[':
		return decodeElements(decoder)
	case '"':
		return token.String(), nil
	case '0':
		return json.Number(token.String()), nil
	case 'n':
		return nil, nil
	}
	return token.Bool(), nil
}

// decodeFields decodes the rest of an object.
func decodeFields(decoder *jsontext.Decoder) (map[string]any, error) {
	fields := map[string]any{}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return fields, err
		}
		name := token.String()
		if slices.Contains(schemaFields, name) && decoder.PeekKind() != '"' {
			var text jsontext.Value
			text, err = decoder.ReadValue()
			fields[name] = undecoded(text.Clone())
		} else {
			fields[name], err = decodeValue(decoder)
		}
		if err != nil {
			return nil, err
		}
	}
}

// decodeElements decodes the rest of an array.
func decodeElements(decoder *jsontext.Decoder) ([]any, error) {
	elements := []any{}
	for decoder.PeekKind() != ']' {
		element, err := decodeValue(decoder)
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	_, err := decoder.ReadToken()
	return elements, err
}

// undecoded is the text of a JSON value.
type undecoded []byte

// MarshalJSON gives the value the form that the rest of its document gets, with sorted names.
func (u undecoded) MarshalJSON() ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(u))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
