package yamltext

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kubedry/kubedry/internal/analysis/proposal"
)

// This file makes an edit in an object's decoded value. The edited text must decode to the same.

// errNoPlace is the error for an edit whose path leads through a list item that the object lacks.
var errNoPlace = errors.New("it does not have that part of the object")

func decoded(node *yaml.Node) (any, error) {
	var value any
	if node.Decode(&value) != nil {
		return nil, errors.New("it has a key twice, or too many aliases")
	}
	return value, nil
}

// indexOfItem returns the place in a list of the item that a step leads to, or -1.
func indexOfItem(list []any, step proposal.Step) int {
	isIt := func(item any) bool {
		fields, _ := item.(map[string]any)
		return step.Key == "" || fmt.Sprint(fields[step.Key]) == step.Value.String()
	}
	switch {
	case step.Index < len(list) && isIt(list[step.Index]):
		return step.Index
	case step.Key == "":
		return -1
	}
	return slices.IndexFunc(list, isIt)
}

// valueAt returns the value at a path, and reports whether there is one.
func valueAt(value any, path proposal.Path) (any, bool) {
	for _, step := range path {
		fields, _ := value.(map[string]any)
		list, _ := value.([]any)
		if inner, has := fields[step.Field]; has {
			value = inner
		} else if i := indexOfItem(list, step); step.Field == "" && i >= 0 {
			value = list[i]
		} else {
			return nil, false
		}
	}
	return value, true
}

// edited makes an edit at the rest of its path. It alters the maps and lists of value.
func edited(value any, path proposal.Path, edit proposal.Edit) (any, error) {
	if len(path) == 0 {
		var given any
		if err := yaml.Unmarshal(edit.Value, &given); err != nil || edit.Operation == proposal.Set {
			return given, err
		}
		list, _ := value.([]any)
		return append(list, given), nil
	}
	var err error
	step := path[0]
	if step.Field == "" {
		list, _ := value.([]any)
		i := indexOfItem(list, step)
		if i < 0 {
			return nil, errNoPlace
		}
		list[i], err = edited(list[i], path[1:], edit)
		return list, err
	}
	fields, isMap := value.(map[string]any)
	switch {
	case value == nil:
		fields = map[string]any{}
	case !isMap:
		return nil, errNoPlace
	}
	if len(path) == 1 && edit.Operation == proposal.Remove {
		delete(fields, step.Field)
		return fields, nil
	}
	fields[step.Field], err = edited(fields[step.Field], path[1:], edit)
	return fields, err
}
