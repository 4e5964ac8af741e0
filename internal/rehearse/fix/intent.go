package fix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// lostIntent compares what a change wrote with what it writes under a candidate. It says what is lost, or returns "".
// A candidate may correct the fields that it edits. All else must still be written, and something must be left.
func lostIntent(original, fixed []report.Change, c candidate) string {
	anyLost, anyKept := false, false
	for _, was := range original {
		// Pods and other new objects may have other names in each twin, and no candidate removes a document.
		if was.Action == report.Created || was.Object.Is(kube.KindPod) {
			anyKept = true
			continue
		}
		if !was.By.IsZero() {
			continue
		}
		i := slices.IndexFunc(fixed, func(now report.Change) bool {
			return now.Object == was.Object && now.Action == was.Action
		})
		if was.Action != report.Updated && i < 0 {
			return fmt.Sprintf("It is safe, but %s is no longer %s.", was.Object, was.Action)
		}
		anyKept = anyKept || was.Action != report.Updated
		for _, field := range was.Fields {
			switch {
			case overlaps(field, "status"):
			case i >= 0 && overlapsAny(field, fixed[i].Fields), overlapsAny(field, c.sparedFields(was.Object)):
				anyKept = true
			case overlapsAny(field, c.editedFields(was.Object)):
				anyLost = true
			default:
				return fmt.Sprintf("It is safe, but the change no longer reaches %s of %s.", field, was.Object)
			}
		}
	}
	if anyLost && !anyKept {
		return "It is safe, but only because it undoes the change."
	}
	return ""
}

func (c candidate) editedFields(object kube.Ref) []string {
	var fields []string
	for _, chosen := range c {
		for _, edit := range chosen.Edits {
			if chosen.Object == object {
				fields = append(fields, edit.Path.String())
			}
		}
	}
	return fields
}

func (c candidate) sparedFields(object kube.Ref) []string {
	var fields []string
	for _, chosen := range c {
		if chosen.Object == object && len(chosen.Spares) > 0 {
			fields = append(fields, chosen.Spares.String())
		}
	}
	return fields
}

// overlaps reports whether two fields are the same, or one holds the other.
func overlaps(a, b string) bool {
	holds := func(outer, inner string) bool {
		return strings.HasPrefix(inner, outer+".") || strings.HasPrefix(inner, outer+"[")
	}
	return a == b || holds(a, b) || holds(b, a)
}

func overlapsAny(field string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return overlaps(field, other) })
}
