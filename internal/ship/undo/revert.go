package undo

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/plan"
)

// unordered has the lists whose items have no name, and whose order means nothing.
var unordered = []string{"taints", "tolerations", "finalizers", "ownerReferences", "subjects", "rules"}

// revert takes the way from before to after back in now, and leaves all else there as it is. The values are decoded
// JSON, and nil is a field's absence. It also returns the paths that have since been given a third value, which they keep.
func revert(path string, before, after, now any) (reverted any, edited []string) {
	switch {
	case reflect.DeepEqual(before, after):
		return now, nil
	case reflect.DeepEqual(now, after), reflect.DeepEqual(now, before):
		return before, nil
	}
	if all, ok := allOf[map[string]any](before, after, now); ok {
		fields, edited := revertEach(all, func(key string) string { return strings.TrimPrefix(path+"."+key, ".") })
		if len(fields) == 0 && (before == nil || now == nil) {
			return nil, edited
		}
		return fields, edited
	}
	if all, ok := allOf[[]any](before, after, now); ok {
		if items, edited, ok := revertList(path, all); ok {
			return items, edited
		}
	}
	return now, []string{path}
}

// versions is a value before the change, after it, and now.
type versions[T any] struct{ before, after, now T }

func allOf[T any](before, after, now any) (versions[T], bool) {
	ok := true
	as := func(value any) T {
		typed, is := value.(T)
		ok = ok && (is || value == nil)
		return typed
	}
	all := versions[T]{as(before), as(after), as(now)}
	return all, ok
}

func revertEach(v versions[map[string]any], pathOf func(key string) string) (reverted map[string]any, edited []string) {
	reverted = map[string]any{}
	for _, key := range sets.List(sets.KeySet(v.before).Union(sets.KeySet(v.after)).Union(sets.KeySet(v.now))) {
		value, more := revert(pathOf(key), v.before[key], v.after[key], v.now[key])
		if edited = append(edited, more...); value != nil {
			reverted[key] = value
		}
	}
	return reverted, edited
}

// revertList goes item by item, if the items can be told apart.
func revertList(path string, v versions[[]any]) (reverted any, edited []string, ok bool) {
	ok = true
	index := func(items []any) (keys []string, byKey map[string]any) {
		byKey = map[string]any{}
		for _, item := range items {
			fields, _ := item.(map[string]any)
			key, _ := fields["name"].(string)
			if slices.Contains(unordered, path[strings.LastIndex(path, ".")+1:]) {
				whole, _ := json.Marshal(item) // it was decoded from JSON
				key = string(whole)
			}
			ok = ok && key != "" && byKey[key] == nil
			keys, byKey[key] = append(keys, key), item
		}
		return keys, byKey
	}
	oldOrder, before := index(v.before)
	_, after := index(v.after)
	order, now := index(v.now)
	if !ok {
		return nil, nil, false
	}
	pathOf := func(key string) string { return path + "[" + key + "]" }
	for _, key := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		// An item that comes or goes does so whole: a part of one would lack its name, or more.
		if whole := before[key] == nil || after[key] == nil || now[key] == nil; whole &&
			!reflect.DeepEqual(before[key], after[key]) && !reflect.DeepEqual(now[key], after[key]) && !reflect.DeepEqual(now[key], before[key]) {
			edited, before[key], after[key] = append(edited, pathOf(key)), nil, nil
		}
	}
	byKey, more := revertEach(versions[map[string]any]{before, after, now}, pathOf)
	edited = append(edited, more...)
	var items []any
	for _, key := range slices.Concat(oldOrder, order) {
		if item := byKey[key]; item != nil {
			items = append(items, item)
			delete(byKey, key)
		}
	}
	if items == nil {
		return nil, edited, true
	}
	return items, edited, true
}

// revertOwners gives each field manager that the edit touched what it had, unless it has written since.
func revertOwners(e plan.Edit, now *unstructured.Unstructured) []metav1.ManagedFieldsEntry {
	if len(e.Before.GetManagedFields()) == 0 {
		return nil
	}
	return plan.Handover{From: e.After.GetManagedFields(), To: e.Before.GetManagedFields()}.On(now.GetManagedFields())
}
