package change

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// bookkeeping has the paths that any write changes.
var bookkeeping = []string{
	"metadata.managedFields", "metadata.resourceVersion", "metadata.generation",
	"metadata.annotations." + corev1.LastAppliedConfigAnnotation,
	"metadata.annotations.deprecated.daemonset.template.generation",
}

// ChangedFields returns the paths at which two decoded JSON objects differ, in order.
func ChangedFields(before, after map[string]any) []string { return diff("", before, after) }

func diff(path string, before, after any) []string {
	if slices.Contains(bookkeeping, path) || reflect.DeepEqual(before, after) {
		return nil
	}
	var paths []string
	was, wasMap := before.(map[string]any)
	now, isMap := after.(map[string]any)
	if (wasMap || before == nil) && (isMap || after == nil) {
		keys := slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(now)))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			paths = append(paths, diff(strings.TrimPrefix(path+"."+key, "."), was[key], now[key])...)
		}
		if len(was)+len(now) > 0 {
			return paths
		}
	}
	wasList, _ := before.([]any)
	list, _ := after.([]any)
	if len(list) == 0 || len(list) != len(wasList) {
		return []string{path}
	}
	for i := range list {
		paths = append(paths, diff(fmt.Sprintf("%s[%d]", path, i), wasList[i], list[i])...)
	}
	return paths
}
