package plan

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubedry/kubedry/internal/report"
)

const (
	// maxRetries bounds how often a write is sent again: after a race, or while an object that it needs is missing.
	maxRetries = 40
	// retryInterval is the wait for such an object, as for the default ServiceAccount of a new namespace.
	retryInterval = 250 * time.Millisecond
	// replaceTimeout is how long an object that is to be replaced gets to go away.
	// It is the default of k8s.io/kubectl/pkg/cmd/replace/replace.go.
	replaceTimeout = 5 * time.Minute
)

// performStep makes the write of step i, and sends it again where that can help.
func (r *Run) performStep(ctx context.Context, i int, s Step) error {
	first := r.plan.isFirstOnTarget(i)
	if s.Before == nil && !first {
		if err := r.waitUntilGone(ctx, s.Target); err != nil {
			return err
		}
	}
	for retries := 0; ; retries++ {
		edit, err := r.write(ctx, i, s)
		if err == nil {
			if first || edit.Action() != report.Updated {
				r.say("%s %s", edit.Action(), s.Object)
			}
			r.written[s.Target] = edit.After
			return r.restoreManagedFields(ctx, s, edit)
		}
		tooEarly := s.Unchecked && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err))
		// A race is normal: a controller may write the object's status between the check and the write.
		if retries == maxRetries || !tooEarly && !isRace(err) {
			return err
		}
		if tooEarly {
			time.Sleep(retryInterval)
		}
	}
}

func (r *Run) waitUntilGone(ctx context.Context, t Target) error {
	isGone := func(ctx context.Context) (bool, error) {
		old, err := r.client.Get(ctx, t)
		return old == nil, err
	}
	if err := wait.PollUntilContextTimeout(ctx, time.Second, replaceTimeout, true, isGone); err != nil {
		return fmt.Errorf("waiting for the old %s to go: %w", t.Object, err)
	}
	return nil
}

// write checks the object against the plan, and sends step i once, pinned to the version that was checked.
// It returns the edit as it really was.
func (r *Run) write(ctx context.Context, i int, s Step) (Edit, error) {
	now, err := r.getIfCurrent(ctx, i, s)
	if err != nil {
		return Edit{}, err
	}
	edit := s.Edit
	if s.Before != nil && now != nil {
		edit.Before = now
	}
	pinned := s
	if !r.appliesOverAnything(s) {
		pinned, err = s.pinnedTo(edit.Before)
		if err != nil {
			return Edit{}, err
		}
	}
	if err := r.journalSending(i); err != nil {
		return Edit{}, err
	}
	answer, err := r.client.send(ctx, pinned)
	alreadyGone := s.After == nil && apierrors.IsNotFound(err)
	if err != nil && !alreadyGone {
		if IsRefusal(err) {
			err = errors.Join(err, r.journalSent(i, nil))
		}
		return Edit{}, err
	}
	if s.After != nil {
		edit.After, err = r.unrecorded.unpinLastApplied(ctx, s, answer.object)
		if err != nil {
			return Edit{}, err
		}
	}
	return edit, r.journalSent(i, &edit)
}

// appliesOverAnything reports whether s is a server-side apply that may meet an object that the plan does not know.
// A twin may have assumed the object. Or a controller creates it right after an earlier step,
// as it does the default ServiceAccount of a new namespace.
func (r *Run) appliesOverAnything(s Step) bool {
	return s.isApply() && !s.VersionGiven && (r.options.InTwin || s.Unchecked)
}

// restoreManagedFields gives an object the field managers that its step asks for. made is what the step really did.
func (r *Run) restoreManagedFields(ctx context.Context, s Step, made Edit) error {
	wanted := s.ManagedFields
	if len(wanted) == 0 {
		return nil
	}
	if s.Before != nil {
		wanted = OwnershipChange{From: s.Before.GetManagedFields(), To: wanted}.ApplyTo(made.Before.GetManagedFields())
	}
	return r.unrecorded.changeOwnership(ctx, s.Target, OwnershipChange{From: made.After.GetManagedFields(), To: wanted})
}

// changeOwnership writes managedFields in a request of its own. A request that also changed fields would own them.
// A refusal is not an error: a user who may create an object may not be allowed to patch it, and the object is there.
func (c Client) changeOwnership(ctx context.Context, t Target, ownership OwnershipChange) error {
	for range maxRetries {
		now, err := c.Get(ctx, t)
		if err != nil || now == nil {
			return err
		}
		_, err = c.patchMetadata(ctx, t, metav1.ObjectMeta{
			ResourceVersion: now.GetResourceVersion(),
			ManagedFields:   ownership.ApplyTo(now.GetManagedFields()),
		})
		if isRace(err) {
			continue
		}
		if IsRefusal(err) {
			return nil
		}
		return err
	}
	return nil
}
