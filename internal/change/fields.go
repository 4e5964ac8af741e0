package change

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// bookkeeping has the paths that change with any write, and so say nothing about it.
var bookkeeping = []string{
	"metadata.managedFields", "metadata.resourceVersion", "metadata.generation",
	"metadata.annotations." + corev1.LastAppliedConfigAnnotation,
	"metadata.annotations.deprecated.daemonset.template.generation",
}

// ChangedFields returns the paths at which two decoded JSON objects differ, in order.
func ChangedFields(before, after map[string]any) []string { return changedPaths("", before, after) }

// changedPaths returns the deepest paths, at or below path, at which two values differ.
func changedPaths(path string, before, after any) []string {
	if slices.Contains(bookkeeping, path) || reflect.DeepEqual(before, after) {
		return nil
	}
	var paths []string

	// A map that was added or removed is compared with an empty one, so that its fields are named.
	oldMap, wasMap := before.(map[string]any)
	newMap, isMap := after.(map[string]any)
	bothAreMaps := (wasMap || before == nil) && (isMap || after == nil)
	if bothAreMaps && len(oldMap)+len(newMap) > 0 {
		for _, key := range sets.List(sets.KeySet(oldMap).Union(sets.KeySet(newMap))) {
			field := strings.TrimPrefix(path+"."+key, ".")
			paths = append(paths, changedPaths(field, oldMap[key], newMap[key])...)
		}
		return paths
	}

	// Lists are compared item by item only if they have the same length.
	oldList, _ := before.([]any)
	newList, _ := after.([]any)
	if len(newList) == 0 || len(newList) != len(oldList) {
		return []string{path}
	}
	for i := range newList {
		paths = append(paths, changedPaths(fmt.Sprintf("%s[%d]", path, i), oldList[i], newList[i])...)
	}
	return paths
}
