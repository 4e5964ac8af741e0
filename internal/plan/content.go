package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/report"
)

// Content returns a copy of what people set in o.
func (t Target) Content(o *unstructured.Unstructured) map[string]any {
	return change.Content(o, t.Subresource)
}

// Differences returns the paths at which the contents of two versions of the target differ.
func (t Target) Differences(a, b *unstructured.Unstructured) []string {
	return change.ChangedFields(t.Content(a), t.Content(b))
}

// Fields returns the paths that an update changes.
func (e Edit) Fields() []string {
	if e.Action() != report.Updated {
		return nil
	}
	return e.Differences(e.Before, e.After)
}

// ErrStale says that an object is no longer as it was when the plan was made.
var ErrStale = errors.New("the plan is out of date")

// stale compares the present object with the one that the edit was planned on.
// Controllers keep writing metadata, so of that only what the edit changes counts.
func (e Edit) stale(now *unstructured.Unstructured) error {
	var how string
	switch {
	case e.Before == nil && now == nil:
	case e.Before == nil:
		how = "has been created"
	case now == nil:
		how = "has been deleted"
	case now.GetUID() != e.Before.GetUID():
		how = "has been replaced"
	default:
		own := e.Fields()
		if moved := slices.DeleteFunc(e.Differences(e.Before, now), func(field string) bool {
			return strings.HasPrefix(field, "metadata.") && !slices.Contains(own, field)
		}); len(moved) > 0 {
			how = "has been changed, at " + report.Some(moved, 3)
		}
	}
	if how == "" {
		return nil
	}
	return fmt.Errorf("%w: %s %s", ErrStale, e.Object, how)
}
