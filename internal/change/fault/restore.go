package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/report"
)

// Backup is what one write replaced. Exactly one of its fields is set. It may hold the values of Secrets.
type Backup struct {
	Edit  *plan.Edit `json:"edit,omitempty"`
	Files *NodeFiles `json:"files,omitempty"`
	// PoweredOff is the name of a node that was switched off.
	PoweredOff string `json:"poweredOff,omitempty"`
}

// restoreTimeout covers a reboot, and the longest back-off of an API server that crashes.
const restoreTimeout = 7 * time.Minute

// Restore puts back what faults replaced, the last write first, whatever has been done to it since.
// It is safe to call again.
//
// A backup that fails is retried after the others, because it may depend on them: on the API server's manifest,
// for example, or on the removal of a finalizer. Restore gives up early if only permanent errors are left.
func (c *Client) Restore(ctx context.Context, injections ...*Injection) error {
	var pending []Backup
	for _, in := range injections {
		pending = append(pending, in.Backups...)
	}
	slices.Reverse(pending)
	var permanent error
	err := c.Retry(ctx, restoreTimeout, func() error {
		var failed []Backup
		var errs []error
		worthRetrying := false
		for _, backup := range pending {
			err := c.restoreBackup(ctx, backup)
			if err != nil {
				failed = append(failed, backup)
				errs = append(errs, err)
			}
			// A success counts too, since it may be what a refused write was waiting for.
			worthRetrying = worthRetrying || !isPermanent(err)
		}
		pending = failed
		if worthRetrying {
			return errors.Join(errs...)
		}
		permanent = errors.Join(errs...)
		return nil
	})
	return errors.Join(err, permanent)
}

// isPermanent reports whether err is a refusal that time alone does not change.
func isPermanent(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsInvalid(err)
}

func (c *Client) restoreBackup(ctx context.Context, b Backup) error {
	if b.Files != nil {
		return b.Files.restore(ctx, c.Environment)
	}
	if b.Edit == nil {
		return c.Power(ctx, b.PoweredOff, true)
	}
	if err := c.revert(ctx, *b.Edit); err != nil {
		return fmt.Errorf("%s: %w", b.Edit.Object, err)
	}
	return nil
}

var errTerminating = errors.New("it is still being deleted")

// revert undoes one write to an object. Of an update it reverts only the fields that the update changed.
func (c *Client) revert(ctx context.Context, e plan.Edit) error {
	current, err := c.get(ctx, e.Target)
	switch {
	case err != nil:
		return err
	case e.Action() == report.Created:
		return c.forceDelete(ctx, e.Target, current)
	case current == nil:
		return c.recreate(ctx, e)
	case current.GetDeletionTimestamp() != nil:
		return errTerminating
	case e.Action() == report.Deleted:
		return nil // someone has created it again
	}
	step, err := plan.Patch(e.Target, e.After, e.Content(e.Before), c.FieldManager)
	if err != nil {
		return err
	}
	return c.mergePatch(ctx, e.Target, step.Body)
}

// forceDelete deletes an object that a fault created, and does not wait for its finalizers. current may be nil.
func (c *Client) forceDelete(ctx context.Context, t plan.Target, current *unstructured.Unstructured) error {
	if current == nil {
		return nil
	}
	if len(current.GetFinalizers()) > 0 {
		if err := c.mergePatch(ctx, t, []byte(`{"metadata":{"finalizers":null}}`)); err != nil {
			return ignoreNotFound(err)
		}
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return ignoreNotFound(c.resource(t).Delete(ctx, t.Object.Name, options))
}

// recreate creates an object as it was before an edit. It does nothing if the object's namespace is gone too:
// whoever created that namespace must bring it back.
func (c *Client) recreate(ctx context.Context, e plan.Edit) error {
	options := metav1.CreateOptions{FieldManager: c.FieldManager}
	_, err := c.resource(e.Target).Create(ctx, contentOf(e.Target, e.Before), options)
	return ignoreNotFound(err)
}

func (c *Client) mergePatch(ctx context.Context, t plan.Target, patch []byte) error {
	options := metav1.PatchOptions{FieldManager: c.FieldManager}
	_, err := c.resource(t).Patch(ctx, t.Object.Name, types.MergePatchType, patch, options)
	return err
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
