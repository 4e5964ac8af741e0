package undo

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// revert is a three-way merge. It undoes in now the edit that led from before to after, and leaves all else as it is.
// The values are decoded JSON at path, and nil stands for a missing field.
// It also returns the paths that someone has since given a third value. Those keep that value.
func revert(path string, before, after, now any) (reverted any, edited []string) {
	switch {
	case reflect.DeepEqual(before, after):
		return now, nil
	case reflect.DeepEqual(now, after), reflect.DeepEqual(now, before):
		return before, nil
	}
	if objects, ok := versionsAs[map[string]any](before, after, now); ok {
		fields, edited := revertEach(objects, func(key string) string { return strings.TrimPrefix(path+"."+key, ".") })
		if len(fields) == 0 && (before == nil || now == nil) {
			return nil, edited
		}
		return fields, edited
	}
	if lists, ok := versionsAs[[]any](before, after, now); ok {
		if items, edited, ok := revertList(path, lists); ok {
			return items, edited
		}
	}
	return now, []string{path}
}

// versions is a value before the change, after it, and now.
type versions[T any] struct{ before, after, now T }

// versionsAs converts three versions of a value to T. It fails if any of them is neither nil nor a T.
func versionsAs[T any](before, after, now any) (versions[T], bool) {
	var typed [3]T
	for i, value := range []any{before, after, now} {
		var ok bool
		typed[i], ok = value.(T)
		if !ok && value != nil {
			return versions[T]{}, false
		}
	}
	return versions[T]{typed[0], typed[1], typed[2]}, true
}

// revertEach reverts each key of a map by itself.
func revertEach(v versions[map[string]any], pathOf func(key string) string) (reverted map[string]any, edited []string) {
	reverted = map[string]any{}
	keys := sets.KeySet(v.before).Union(sets.KeySet(v.after)).Union(sets.KeySet(v.now))
	for _, key := range sets.List(keys) {
		value, editedBelow := revert(pathOf(key), v.before[key], v.after[key], v.now[key])
		edited = append(edited, editedBelow...)
		if value != nil {
			reverted[key] = value
		}
	}
	return reverted, edited
}

// revertList reverts a list item by item. It fails if the items cannot be told apart.
func revertList(path string, v versions[[]any]) (reverted any, edited []string, ok bool) {
	oldOrder, before, beforeOK := indexItems(path, v.before)
	_, after, afterOK := indexItems(path, v.after)
	order, now, nowOK := indexItems(path, v.now)
	if !beforeOK || !afterOK || !nowOK {
		return nil, nil, false
	}
	pathOf := func(key string) string { return path + "[" + key + "]" }
	for _, key := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		// An item that is added or removed is not merged field by field: the result would lack its name, or more.
		addedOrRemoved := before[key] == nil || after[key] == nil || now[key] == nil
		if addedOrRemoved && allDiffer(before[key], after[key], now[key]) {
			edited = append(edited, pathOf(key))
			delete(before, key)
			delete(after, key)
		}
	}
	byKey, editedBelow := revertEach(versions[map[string]any]{before, after, now}, pathOf)
	edited = append(edited, editedBelow...)
	var items []any
	for _, key := range slices.Concat(oldOrder, order) {
		if item := byKey[key]; item != nil {
			items = append(items, item)
			delete(byKey, key)
		}
	}
	if items == nil { // a nil slice in an interface would not be nil
		return nil, edited, true
	}
	return items, edited, true
}

func allDiffer(a, b, c any) bool {
	return !reflect.DeepEqual(a, b) && !reflect.DeepEqual(b, c) && !reflect.DeepEqual(a, c)
}

// setFields has the lists whose items have no name, and whose order means nothing.
var setFields = []string{"taints", "tolerations", "finalizers", "ownerReferences", "subjects", "rules"}

// indexItems gives each item of the list at path a key: its name, or in a set its whole JSON.
// It fails if an item has no key, or two have the same.
func indexItems(path string, items []any) (keys []string, byKey map[string]any, ok bool) {
	isSet := slices.Contains(setFields, path[strings.LastIndex(path, ".")+1:])
	byKey = map[string]any{}
	for _, item := range items {
		fields, _ := item.(map[string]any)
		key, _ := fields["name"].(string)
		if isSet {
			whole, _ := json.Marshal(item) // it was decoded from JSON
			key = string(whole)
		}
		if key == "" || byKey[key] != nil {
			return nil, nil, false
		}
		keys = append(keys, key)
		byKey[key] = item
	}
	return keys, byKey, true
}
