package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"regexp"

	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"
)

// aliasLimit is how many bytes YAML aliases may add to the input, beyond its own size.
// The YAML libraries count only the nodes that aliases add, and a node may be a long string.
const aliasLimit = 16 << 20

// nodeSize is what a YAML node counts for besides its text.
const nodeSize = 16

// aliasCounter adds up what the aliases of some files expand to.
type aliasCounter struct{ written, added int64 }

// CheckAliases refuses YAML whose aliases expand to too much. It leaves any other error for a decoder to find.
func CheckAliases(data []byte) error { return new(aliasCounter).check(data) }

var documentStart = regexp.MustCompile(`(?m)^---`)

// check adds one file to the count, and fails if the aliases of all files so far exceed the limit.
func (c *aliasCounter) check(data []byte) error {
	c.written += int64(len(data))
	if !mayHaveAliases(data) {
		return nil
	}
	text, err := io.ReadAll(NewTextReader(data))
	if err != nil {
		return err
	}
	// kubectl takes any JSON at the start, and then each YAML document by itself, so this does the same.
	// See YAMLOrJSONDecoder in k8s.io/apimachinery/pkg/util/yaml/decoder.go.
	leading := json.NewDecoder(bytes.NewReader(text))
	end := int64(0)
	for leading.Decode(&struct{}{}) == nil {
		end = leading.InputOffset()
	}
	for _, document := range documentStart.Split(string(text[end:]), -1) {
		if err := c.checkDocument([]byte(document)); err != nil {
			return err
		}
	}
	return nil
}

func mayHaveAliases(text []byte) bool {
	return bytes.ContainsRune(text, '&') && bytes.ContainsRune(text, '*')
}

func (c *aliasCounter) checkDocument(document []byte) error {
	if !mayHaveAliases(document) {
		return nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(document, &root); err != nil {
		// Only version 3 of the YAML library shows aliases, and kubectl uses version 2. A document that only
		// version 2 can parse is refused, since its aliases would go uncounted.
		if yamlv2.Unmarshal(document, &struct{}{}) == nil {
			return WithoutQuotedInput(err)
		}
		return nil
	}
	c.expandedSize(&root, map[*yaml.Node]int64{})
	if c.added > aliasLimit+c.written {
		return fmt.Errorf("YAML aliases expand the input by more than the limit of %d MiB", aliasLimit>>20)
	}
	return nil
}

// expandedSize returns the size of a node with its aliases expanded, and counts what they add.
// anchors collects the sizes of the anchored nodes, each of which comes before its aliases.
func (c *aliasCounter) expandedSize(node *yaml.Node, anchors map[*yaml.Node]int64) int64 {
	if node.Kind == yaml.AliasNode {
		size, complete := anchors[node.Alias]
		if !complete { // the alias is inside its own anchor, so it expands without end
			size = math.MaxInt32
		}
		c.added += size
		return size
	}
	size := int64(nodeSize + len(node.Value))
	for _, inner := range node.Content {
		size = min(size+c.expandedSize(inner, anchors), math.MaxInt32)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}
