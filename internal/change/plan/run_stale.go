package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// ErrStale says that an object is no longer as it was when the plan was made.
var ErrStale = errors.New("the plan is out of date")

func (s Step) staleError(how string) error {
	return fmt.Errorf("%w: %s %s", ErrStale, s.Object, how)
}

// staleIfChanged returns ErrStale for those changed paths, or nil if there are none.
func (s Step) staleIfChanged(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return s.staleError("has been changed, at " + textfmt.Some(paths, 3))
}

// CheckAllCurrent compares every object with a plan that has not begun, and returns ErrStale for all that differ.
func (c Client) CheckAllCurrent(ctx context.Context, p Plan) error {
	var stale []error
	for i, s := range p.Steps {
		if !p.isFirstOnTarget(i) {
			continue
		}
		now, err := c.Get(ctx, s.Target)
		if err != nil {
			return err
		}
		stale = append(stale, c.checkCurrent(ctx, s, now))
	}
	return errors.Join(stale...)
}

// getIfCurrent returns the object of step i as it is now, or ErrStale if the step would not do what the plan showed.
func (r *Run) getIfCurrent(ctx context.Context, i int, s Step) (*unstructured.Unstructured, error) {
	now, err := r.client.Get(ctx, s.Target)
	// An object may have gone along with one that an earlier step deleted.
	alreadyGone := s.Action() == report.Deleted && now == nil
	if err != nil || r.options.InTwin || alreadyGone || r.appliesOverAnything(s) {
		return now, err
	}
	if !r.plan.isFirstOnTarget(i) {
		// The step builds on what the earlier step has left, which may no longer be what the command chose.
		s.Before = r.written[s.Target]
		s.Selector = ""
		s.VersionGiven = false
		if s.Action() == report.Updated {
			s.After = s.Before
		}
	}
	return now, r.client.checkCurrent(ctx, s, now)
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
// An update tolerates new metadata that it leaves alone, since controllers keep writing metadata.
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
	case s.VersionGiven && now.GetResourceVersion() != s.Before.GetResourceVersion():
		return s.staleError("no longer has the resourceVersion that the command names")
	}
	changed := s.Differences(s.Before, now)
	if s.Action() == report.Deleted {
		edited := slices.Concat(s.EditedFields(s.Before, now), overlapping(changed, []string{labelsPath}))
		return s.staleIfChanged(overlapping(changed, edited))
	}
	contested := overlapping(changed, s.Fields())
	return s.staleIfChanged(kube.Filter(changed, func(path string) bool {
		return !isMetadata(path) || slices.Contains(contested, path)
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
	whole, err := c.WholeObject(ctx, s.Target, now)
	if err != nil {
		return err
	}
	if whole == nil || !selector.Matches(labels.Set(whole.GetLabels())) {
		return s.staleError("no longer matches the selector " + s.Selector)
	}
	return nil
}

// checkMetadataKept returns ErrStale if an update would wipe metadata that has been written since the plan.
// That depends on the kind of request and on who owns the fields, so it asks the server in a dry run.
func (c Client) checkMetadataKept(ctx context.Context, s Step, now *unstructured.Unstructured) error {
	changed := s.Differences(s.Before, now)
	if s.Action() != report.Updated || len(changed) == 0 {
		return nil
	}
	pinned, err := s.pinnedTo(now)
	if err != nil {
		return err
	}
	result, err := c.dryRun(ctx, pinned)
	switch {
	case isRace(err): // the write is pinned to the same version, so it fails too, and is then checked again
		return nil
	case apierrors.IsConflict(err):
		return s.staleIfChanged(changed)
	case err != nil:
		return err
	}
	return s.staleIfChanged(overlapping(changed, s.Differences(now, result.object)))
}
