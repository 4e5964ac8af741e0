package yamltext

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
)

// asDecodedJSON returns a copy of an object in the types that package credential reads, or nil.
func (o Object) asDecodedJSON() any {
	var copied any
	value, err := decoded(o.node)
	if data, notJSON := json.Marshal(value); err != nil || notJSON != nil || json.Unmarshal(data, &copied) != nil {
		return nil
	}
	return copied
}

// Credentials returns the credentials of the file's objects that can be recognized wherever else they turn up.
func (f *File) Credentials() []string {
	var values []string
	for _, o := range f.Objects {
		values = append(values, credential.Distinctive(o.asDecodedJSON())...)
	}
	return values
}

// CredentialLines returns the lines, from 1, on which an object has a part of a credential. Those are all the lines of
// a Secret but for its kind, and of an object that cannot be decoded.
func (f *File) CredentialLines() map[int]bool {
	lines := map[int]bool{}
	for _, o := range f.Objects {
		mark := func(node *yaml.Node) {
			start := o.in.start(node)
			for i := range 1 + strings.Count(f.text[start:max(start, o.in.end(node))], "\n") {
				lines[o.in.lineOf(node)+i] = true
			}
		}
		value := o.asDecodedJSON()
		if value == nil || o.Is(kube.KindSecret) {
			for i := 0; i < len(o.node.Content); i += 2 {
				if key := o.node.Content[i].Value; key != "apiVersion" && key != "kind" {
					mark(o.node.Content[i+1])
				}
			}
			continue
		}
		masked := credential.Replace(o.asDecodedJSON(), func(credential.Found) string { return credential.Mask })
		eachMasked(o.node, value, masked, mark)
	}
	return lines
}

// eachMasked visits the scalars at or below a node whose value differs from its masked form.
func eachMasked(node *yaml.Node, value, masked any, visit func(*yaml.Node)) {
	fields, _ := value.(map[string]any)
	maskedFields, _ := masked.(map[string]any)
	items, _ := value.([]any)
	maskedItems, _ := masked.([]any)
	switch {
	case node.Kind == yaml.AliasNode:
		eachMasked(node.Alias, value, masked, visit)
	case node.Kind == yaml.MappingNode:
		for i := 0; i < len(node.Content); i += 2 {
			if key, inner := node.Content[i], node.Content[i+1]; key.Tag == "!!merge" {
				eachMasked(inner, value, masked, visit)
			} else {
				eachMasked(inner, fields[key.Value], maskedFields[key.Value], visit)
			}
		}
	case node.Kind == yaml.SequenceNode:
		for i, inner := range node.Content {
			if fields != nil { // these are the mappings of a merge
				eachMasked(inner, value, masked, visit)
			} else if i < len(items) && i < len(maskedItems) {
				eachMasked(inner, items[i], maskedItems[i], visit)
			}
		}
	case fields == nil && items == nil && value != masked:
		visit(node)
	}
}
