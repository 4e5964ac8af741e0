package render

import (
	"encoding/json"
	"io"
)

// WriteJSON writes a value in the layout of all of kubedry's JSON. It does not mask credentials.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
