package proposal

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Path leads from the top of an object to one of its fields.
type Path []Step

// Step leads to a field of a map, or to an item of a list if Field is empty.
type Step struct {
	Field string `json:",omitempty"`
	// Index is the item's place in the object as the API server has it.
	Index int `json:",omitempty"`
	// Key is the list's merge key, if it has one, and Value is the item's value for that key.
	// They find the item in a manifest that has only some of the list.
	Key   string             `json:",omitempty"`
	Value intstr.IntOrString `json:",omitzero"`
}

// Fields returns the path through some nested fields.
func Fields(names ...string) Path { return Path{}.To(names...) }

// To returns the path that goes on through some nested fields.
func (p Path) To(names ...string) Path {
	longer := slices.Clone(p)
	for _, name := range names {
		longer = append(longer, Step{Field: name})
	}
	return longer
}

// At returns the path that goes on to an item of a list with no merge key.
func (p Path) At(index int) Path { return append(slices.Clone(p), Step{Index: index}) }

// Item returns the path that goes on to an item of a list with a merge key.
func (p Path) Item(index int, key string, value intstr.IntOrString) Path {
	return append(slices.Clone(p), Step{Index: index, Key: key, Value: value})
}

// String returns the path as report.Change has its fields, such as spec.ports[0].name.
func (p Path) String() string {
	var text strings.Builder
	for _, step := range p {
		if step.Field == "" {
			text.WriteString("[" + strconv.Itoa(step.Index) + "]")
		} else {
			text.WriteString("." + step.Field)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}
