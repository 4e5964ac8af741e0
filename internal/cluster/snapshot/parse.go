package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kubedry/kubedry/internal/statedir"
)

// These limits keep a small file from taking much memory. docs/limits.md compares them with real clusters.
const (
	// maxObjectSize is ten times what etcd stores by default.
	maxObjectSize = 16 << 20

	// A file may have minObjectLimit objects, and one more for every bytesPerObject of its size.
	// A real object takes at least twice as many bytes, since its UID is random.
	minObjectLimit = 10_000
	bytesPerObject = 8
)

// limitError says which limit a snapshot exceeds.
type limitError struct{ error }

func limitErrorf(format string, args ...any) error { return limitError{fmt.Errorf(format, args...)} }

// Parse reads the content of a snapshot file. It never keeps more than a file of that size may unpack to.
func Parse(packed []byte) (*Snapshot, error) {
	return parse(packed, func(_ int, list *List, decoder *jsontext.Decoder) error {
		item, err := decoder.ReadValue()
		list.Items = append(list.Items, bytes.Clone(item))
		return err
	})
}

// itemFunc reads one item from a decoder. It is given the item's list, as far as that has been read, and its index.
type itemFunc func(index int, list *List, decoder *jsontext.Decoder) error

func parse(packed []byte, readItem itemFunc) (*Snapshot, error) {
	text := unpack(packed)
	found, err := newParser(text, minObjectLimit+len(packed)/bytesPerObject).readFile(readItem)
	if err := text.finish(); err != nil {
		return nil, err
	}
	switch {
	case found.Kind == currentHeader.Kind && found.Format > Format:
		return nil, statedir.TooNew("the snapshot", found.Format, Format)
	case errors.As(err, new(limitError)):
		return nil, err
	case found.Kind != currentHeader.Kind || found.Format < 1:
		return nil, errors.New("it is compressed and is not a kubedry snapshot; if it holds manifests, unpack it first")
	case err != nil:
		return nil, damaged(err)
	case found.Taken.IsZero() || len(found.Lists) == 0:
		return nil, damaged(errors.New("it has no time or no objects"))
	}
	return &found.Snapshot, nil
}

func damaged(cause error) error { return fmt.Errorf("the snapshot is damaged: %w", cause) }

// parser reads a snapshot's JSON one object at a time, so that the whole text is never in memory beside the objects.
type parser struct {
	// input is allowed maxObjectSize more bytes at the start of each object.
	input      *io.LimitedReader
	decoder    *jsontext.Decoder
	objects    int
	maxObjects int
}

func newParser(text io.Reader, maxObjects int) *parser {
	input := &io.LimitedReader{R: text, N: maxObjectSize}
	return &parser{input: input, decoder: jsontext.NewDecoder(input, kubernetesRules), maxObjects: maxObjects}
}

// readFile reads the whole document. With an error it returns the fields that came before it.
func (p *parser) readFile(readItem itemFunc) (found file, err error) {
	err = p.readObject(&found, "lists", func() error {
		var list List
		err := p.readObject(&list, "items", func() error {
			p.input.N = maxObjectSize
			return readItem(len(found.Lists), &list, p.decoder)
		})
		found.Lists = append(found.Lists, list)
		return err
	})
	if err != nil && p.input.N == 0 {
		return found, limitErrorf("the snapshot has an object that is larger than the limit of %d MiB",
			maxObjectSize>>20)
	}
	if err != nil {
		return found, err
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return found, errors.New("there is more after its end")
	}
	return found, nil
}

// readObject decodes a JSON object into a struct, except for the array in arrayField. It calls readElement for each
// element of that array.
func (p *parser) readObject(into any, arrayField string, readElement func() error) error {
	if token, err := p.decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return unexpected("an object", err)
	}
	for {
		token, err := p.decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		if name := token.String(); name == arrayField {
			err = p.readArray(readElement)
		} else {
			err = p.readField(into, name)
		}
		if err != nil {
			return err
		}
	}
}

// readField decodes the next value into the field of a struct whose JSON name is name.
func (p *parser) readField(into any, name string) error {
	value, err := p.decoder.ReadValue()
	if err != nil {
		return err
	}
	alone, err := json.Marshal(map[string]json.RawMessage{name: json.RawMessage(value)})
	if err != nil {
		return err
	}
	return json.Unmarshal(alone, into)
}

// readArray calls readElement for each element of a JSON array. A null has none.
func (p *parser) readArray(readElement func() error) error {
	token, err := p.decoder.ReadToken()
	if err == nil && token.Kind() == 'n' {
		return nil
	}
	if err != nil || token.Kind() != '[' {
		return unexpected("an array", err)
	}
	for p.decoder.PeekKind() != ']' {
		p.objects++
		if p.objects > p.maxObjects {
			return limitErrorf("the snapshot has more than %d objects, the limit for a file of its size", p.maxObjects)
		}
		if err := readElement(); err != nil {
			return err
		}
	}
	_, err = p.decoder.ReadToken()
	return err
}

// unexpected returns err if there is one, and otherwise the error for a token that does not start what was wanted.
func unexpected(wanted string, err error) error {
	if err != nil {
		return err
	}
	return fmt.Errorf("something else is in the place of %s", wanted)
}
