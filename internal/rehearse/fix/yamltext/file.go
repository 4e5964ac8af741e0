// Package yamltext edits objects in the text of a YAML or JSON file, and leaves every other byte as it is.
//
// A YAML library writes a whole document anew, in its own layout. So the parser only says where each node begins, and
// this package splices the text. It then parses the result, and refuses it unless it means exactly what was asked.
package yamltext

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/kubedry/kubedry/internal/kube"
)

const byteOrderMark = "\uFEFF"

// File is a parsed text.
type File struct {
	text string
	// Objects has the file's objects in order, with those of a List in its place.
	Objects []Object
}

// Object is an object as a file has it.
type Object struct {
	kube.Ref
	// Line is the line of its first key, from 1.
	Line int
	node *yaml.Node
	in   document
}

// document is one of a file's YAML documents or JSON values.
type document struct {
	root *yaml.Node
	source
}

// Parse reads YAML documents, or JSON values one after another. Its errors quote nothing of the text.
func Parse(data []byte) (*File, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("it is not in UTF-8")
	}
	f := &File{text: string(data)}
	for _, part := range splitJSON(f.text) {
		in := newSource(f.text, part.start, part.end)
		decoder := yaml.NewDecoder(strings.NewReader(f.text[part.start:part.end]))
		for {
			var parsed yaml.Node
			if err := decoder.Decode(&parsed); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, errors.New("it is not YAML")
			}
			f.add(parsed.Content[0], document{parsed.Content[0], in})
		}
	}
	return f, nil
}

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

// splitJSON returns each value of a stream of JSON, which is no YAML. Any other text is one part.
func splitJSON(text string) []span {
	start := len(text) - len(strings.TrimPrefix(text, byteOrderMark))
	decoder := json.NewDecoder(strings.NewReader(text[start:]))
	var parts []span
	for {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return parts
		}
		if err != nil || !bytes.HasPrefix(value, []byte("{")) {
			return []span{{start, len(text)}}
		}
		end := start + int(decoder.InputOffset())
		parts = append(parts, span{end - len(value), end})
	}
}

func (f *File) add(node *yaml.Node, in document) {
	kind := child(node, "kind").Value
	if items := child(node, "items"); strings.HasSuffix(kind, "List") && items.Kind == yaml.SequenceNode {
		for _, item := range items.Content {
			f.add(item, in)
		}
		return
	}
	if kind == "" {
		return
	}
	metadata := child(node, "metadata")
	ref := kube.KindOf(child(node, "apiVersion").Value, kind).
		Named(child(metadata, "namespace").Value, child(metadata, "name").Value)
	f.Objects = append(f.Objects, Object{Ref: ref, Line: in.lineOf(node.Content[0]), node: node, in: in})
}

// Text returns the file's content.
func (f *File) Text() []byte { return []byte(f.text) }

// child returns the value of a key, or an empty node if there is no such key. It follows an alias of a scalar.
func child(mapping *yaml.Node, key string) *yaml.Node {
	i := indexOfKey(mapping, key)
	switch {
	case i < 0:
		return &yaml.Node{}
	case mapping.Content[i+1].Kind == yaml.AliasNode && mapping.Content[i+1].Alias.Kind == yaml.ScalarNode:
		return mapping.Content[i+1].Alias
	}
	return mapping.Content[i+1]
}

// indexOfKey returns the place of a key in a mapping's content, or -1.
func indexOfKey(mapping *yaml.Node, key string) int {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}
