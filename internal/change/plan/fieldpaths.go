package plan

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubedry/kubedry/internal/kube"
)

// A path names a field as change.ChangedFields does, as in spec.template.spec.containers[0].image.
const (
	labelsPath      = "metadata.labels"
	annotationsPath = "metadata.annotations"
)

func isMetadata(path string) bool { return within(path, "metadata") }

// within reports whether path is parent, or lies below it.
func within(path, parent string) bool {
	below, found := strings.CutPrefix(path, parent)
	return found && (below == "" || below[0] == '.' || below[0] == '[')
}

// overlapping returns those of paths that are one of others, or lie above or below one of them.
func overlapping(paths, others []string) []string {
	return kube.Filter(paths, func(path string) bool {
		return slices.ContainsFunc(others, func(other string) bool {
			return within(path, other) || within(other, path)
		})
	})
}

// hasPath reports whether a set of managed fields has path, or anything below it.
func hasPath(managed *fieldpath.Set, path string) bool {
	found := false
	managed.Iterate(func(field fieldpath.Path) {
		found = found || within(pathOf(field), path)
	})
	return found
}

func pathOf(field fieldpath.Path) string { return strings.TrimPrefix(field.String(), ".") }
