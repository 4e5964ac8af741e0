package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// ErrStale says that an object is no longer as it was when the plan was made.
var ErrStale = errors.New("the plan is out of date")

func (s Step) staleError(how string) error {
	return fmt.Errorf("%w: %s %s", ErrStale, s.Object, how)
}

func (s Step) changedAt(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return s.staleError("has been changed, at " + textfmt.Some(paths, 3))
}

// checkCurrent returns ErrStale unless a step would do to the object now just what the plan showed.
func (c Client) checkCurrent(ctx context.Context, s Step, now *unstructured.Unstructured) error {
	if err := s.checkObject(now); err != nil || now == nil {
		return err
	}
	if err := c.checkSelected(ctx, s, now); err != nil {
		return err
	}
	return c.checkMetadataKept(ctx, s, now)
}

// checkObject compares the object now with the one that the step was planned on.
// An update tolerates new metadata that it leaves alone, since controllers keep writing that.
func (s Step) checkObject(now *unstructured.Unstructured) error {
	switch {
	case s.Before == nil && now == nil:
		return nil
	case s.Before == nil:
		return s.staleError("has been created")
	case now == nil:
		return s.staleError("has been deleted")
	case now.GetUID() != s.Before.GetUID():
		return s.staleError("has been replaced")
	case s.NamesVersion && now.GetResourceVersion() != s.Before.GetResourceVersion():
		return s.staleError("no longer has the resourceVersion that the command names")
	}
	changed := s.Differences(s.Before, now)
	if s.Action() == report.Deleted {
		edited := slices.Concat(s.Edited(s.Before, now), overlapping(changed, []string{labelsPath}))
		return s.changedAt(overlapping(changed, edited))
	}
	contested := overlapping(changed, s.Fields())
	return s.changedAt(slices.DeleteFunc(changed, func(path string) bool {
		return isMetadata(path) && !slices.Contains(contested, path)
	}))
}

// checkSelected returns ErrStale if the command chose the object by its labels, and would not choose it now.
func (c Client) checkSelected(ctx context.Context, s Step, now *unstructured.Unstructured) error {
	if s.Selector == "" {
		return nil
	}
	selector, err := labels.Parse(s.Selector)
	if err != nil {
		return err
	}
	whole, err := c.Whole(ctx, s.Target, now)
	if err != nil {
		return err
	}
	if whole == nil || !selector.Matches(labels.Set(whole.GetLabels())) {
		return s.staleError("no longer matches the selector " + s.Selector)
	}
	return nil
}

// checkMetadataKept returns ErrStale if an update would wipe metadata that has been written since the plan.
// That depends on the kind of request and on who owns the fields, so the server is asked in a dry run.
func (c Client) checkMetadataKept(ctx context.Context, s Step, now *unstructured.Unstructured) error {
	changed := s.Differences(s.Before, now)
	if s.Action() != report.Updated || len(changed) == 0 {
		return nil
	}
	pinned, err := s.pinnedTo(now)
	if err != nil {
		return err
	}
	result, _, err := c.dryRun(ctx, pinned)
	switch {
	case isRace(err): // the write hangs on the same version, so it fails too, and is checked again
		return nil
	case apierrors.IsConflict(err):
		return s.changedAt(changed)
	case err != nil:
		return err
	}
	return s.changedAt(overlapping(changed, s.Differences(now, result)))
}
