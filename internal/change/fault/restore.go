package fault

import (
	"cmp"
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
)

// Backup is what one write replaced. One of its fields is set. It may hold the values of Secrets.
type Backup struct {
	Edit       *plan.Edit `json:"edit,omitempty"`
	Files      *NodeFiles `json:"files,omitempty"`
	PoweredOff string     `json:"poweredOff,omitempty"`
}

// restorePatience covers a reboot, and an API server's longest back-off.
const restorePatience = 7 * time.Minute

// Restore puts back what faults replaced, the last first, whatever has been done to it since. It can be repeated.
// What fails is tried again after the rest, on which it may hang: an API server's manifest, say, or a finalizer.
func (c *Client) Restore(ctx context.Context, injections ...*Injection) error {
	var left []Backup
	for _, in := range injections {
		left = append(left, in.Backups...)
	}
	slices.Reverse(left)
	var refusal error
	err := c.Retry(ctx, restorePatience, func() (problems error) {
		hopeless := true
		left = slices.DeleteFunc(left, func(b Backup) bool {
			err := c.putBack(ctx, b)
			problems, hopeless = errors.Join(problems, err), hopeless && (apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsInvalid(err))
			return err == nil
		})
		if hopeless {
			refusal, problems = problems, nil
		}
		return problems
	})
	return cmp.Or(refusal, err)
}

func (c *Client) putBack(ctx context.Context, b Backup) error {
	switch {
	case b.Files != nil:
		return b.Files.write(ctx, c.Environment)
	case b.Edit == nil:
		return c.Power(ctx, b.PoweredOff, true)
	}
	if err := c.revert(ctx, *b.Edit); err != nil {
		return fmt.Errorf("%s: %w", b.Edit.Object, err)
	}
	return nil
}

var errLeaving = errors.New("it is still being deleted")

func (c *Client) revert(ctx context.Context, e plan.Edit) error {
	now, err := c.get(ctx, e.Target)
	objects, name := c.resource(e.Target), e.Object.Name
	switch {
	case err != nil, now == nil && e.Before == nil:
		return err
	case e.Before == nil:
		if len(now.GetFinalizers()) > 0 {
			_, err = objects.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{FieldManager: manager})
		}
		if err = cmp.Or(err, objects.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})); apierrors.IsNotFound(err) {
			return nil
		}
		return err
	case now == nil:
		_, err = objects.Create(ctx, &unstructured.Unstructured{Object: e.Content(e.Before)}, metav1.CreateOptions{FieldManager: manager})
		if apierrors.IsNotFound(err) { // its namespace has gone too, and is for whoever made that to bring back
			return nil
		}
		return err
	case now.GetDeletionTimestamp() != nil:
		return errLeaving
	case e.After == nil:
		return nil
	}
	step, err := plan.Patch(e.Target, e.After, e.Content(e.Before), manager)
	if err == nil {
		_, err = objects.Patch(ctx, name, types.MergePatchType, step.Body, metav1.PatchOptions{FieldManager: manager})
	}
	return err
}
