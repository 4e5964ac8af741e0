package change

import (
	"encoding/json"

	"github.com/kubedry/kubedry/internal/credential"
)

// recordJSON is the JSON form of a Record.
type recordJSON struct {
	Status
	Changes []partJSON `json:"changes,omitempty"`
}

type partJSON struct {
	Intent   Intent    `json:"intent"`
	Requests []Request `json:"requests,omitempty"`
}

// MarshalJSON writes the record with every credential masked.
func (r Record) MarshalJSON() ([]byte, error) {
	encoded := recordJSON{Status: r.Status}
	encoded.Failure = credential.MaskText(r.Failure)
	for _, p := range r.parts {
		encoded.Changes = append(encoded.Changes, partJSON{Intent: p.intent, Requests: p.requests})
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (r *Record) UnmarshalJSON(data []byte) error {
	var decoded recordJSON
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	var parts []part
	for _, p := range decoded.Changes {
		parts = append(parts, part{intent: p.Intent, requests: p.Requests})
	}
	*r = recordOf(parts)
	r.Status = decoded.Status
	return nil
}

// requestFields is Request without its methods, so that encoding it does not recurse.
type requestFields Request

// requestJSON is the JSON form of a Request.
type requestJSON struct {
	requestFields
	Before map[string]any `json:"before,omitempty"`
	After  map[string]any `json:"after,omitempty"`
}

// MarshalJSON writes the request with the Content of its object before and after, masked as in a Diff.
func (q Request) MarshalJSON() ([]byte, error) {
	before, after := q.content(q.before), q.content(q.after)
	maskRepeats := maskContents(before, after, q.Resource == secrets)
	mask := func(text string) string { return q.masked(maskRepeats(text)) }
	encoded := requestJSON{
		requestFields: requestFields(q),
		Before:        credential.MaskFields(before, mask),
		After:         credential.MaskFields(after, mask),
	}
	encoded.Selector = credential.MaskText(q.Selector)
	encoded.Refusal = credential.MaskFields(q.Refusal, credential.MaskText)
	return json.Marshal(encoded)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (q *Request) UnmarshalJSON(data []byte) error {
	var decoded struct {
		requestFields
		Before json.RawMessage `json:"before"`
		After  json.RawMessage `json:"after"`
	}
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	*q = Request(decoded.requestFields)
	q.before, q.after = decoded.Before, decoded.After
	return nil
}
