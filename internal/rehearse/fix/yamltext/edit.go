package yamltext

import (
	"errors"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/kubedry/kubedry/internal/analysis/proposal"
)

// Has reports whether an object has a value at a path.
func (o Object) Has(path proposal.Path) bool {
	value, _ := decoded(o.node) // Edit reports what is wrong
	_, has := valueAt(value, path)
	return has
}

// Edit returns the file with an edit made in one of its objects. f itself stays as it is.
func (f *File) Edit(index int, edit proposal.Edit) (*File, error) {
	object := f.Objects[index]
	old, err := decoded(object.node)
	if err != nil {
		return nil, err
	}
	if edit.Operation == proposal.Remove && !object.Has(edit.Path) {
		return f, nil
	}
	want, _ := decoded(object.node)
	if want, err = edited(want, edit.Path, edit); err != nil {
		return nil, err
	}
	if reflect.DeepEqual(old, want) {
		return f, nil
	}
	for _, text := range newWriter(object).texts(object.node, old, want, edit) {
		result, err := Parse([]byte(text))
		if err == nil && result.differsOnlyIn(index, want, f) {
			return result, nil
		}
	}
	return nil, errors.New("the edit would change more than that field, as it does where an anchor is used again")
}

// differsOnlyIn reports whether one of f's objects has a value, and the others of its List are as they were in old.
func (f *File) differsOnlyIn(index int, want any, old *File) bool {
	if len(f.Objects) != len(old.Objects) {
		return false
	}
	for i, object := range f.Objects {
		if object.in.root != f.Objects[index].in.root {
			continue
		}
		expected := want
		if i != index {
			expected, _ = decoded(old.Objects[i].node)
		}
		if got, _ := decoded(object.node); !reflect.DeepEqual(got, expected) {
			return false
		}
	}
	return true
}

// texts follows an edit's path as far as the text spells it out, and returns ways to write the rest, the best first.
// old and want are the values of node before and after the edit.
func (w writer) texts(node *yaml.Node, old, want any, edit proposal.Edit) []string {
	var at slot
	for depth, step := range edit.Path {
		isLast := depth == len(edit.Path)-1
		switch {
		case step.Field != "" && node.Kind == yaml.MappingNode:
			i := indexOfKey(node, step.Field)
			if isLast && edit.Operation == proposal.Remove {
				return w.withoutKey(node, i, at)
			}
			if i < 0 { // the key may still come from a merge, and then its whole value is written
				value, _ := valueAt(want, edit.Path[:depth+1])
				return w.withKey(node, step.Field, value, at)
			}
			at, node = slot{parent: node, key: node.Content[i]}, node.Content[i+1]
		case step.Field == "" && node.Kind == yaml.SequenceNode:
			list, _ := valueAt(old, edit.Path[:depth])
			items, _ := list.([]any)
			at, node = slot{parent: node}, node.Content[indexOfItem(items, step)]
		default: // it is null, or an alias
			value, _ := valueAt(want, edit.Path[:depth])
			return w.withValue(node, value, at)
		}
	}
	value, _ := valueAt(want, edit.Path)
	if edit.Operation == proposal.Append && node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		items, _ := value.([]any)
		return w.withItem(node, items[len(items)-1])
	}
	return w.withValue(node, value, at)
}
