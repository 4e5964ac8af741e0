package ship

import (
	"context"
	"fmt"

	"github.com/kubedry/kubedry/internal/change/plan"
)

// runAgain is the advice for a plan that is out of date.
const runAgain = "Run it again to see the change as it would be now."

func (s *shipment) confirm(ctx context.Context) error {
	if err := s.begin(StepConfirm); err != nil {
		return err
	}
	how, err := s.Terminal.Confirm(ctx, fmt.Sprintf("Make this change in %s?", s.Target))
	s.noteStep(how)
	if err != nil {
		return err
	}
	if how == "" {
		return stopError{reason: "It was not confirmed."}
	}
	return nil
}

// recheck stops a confirmed change that would now destroy more than the user was shown.
// The objects that the steps name are checked later, as they are written.
func (s *shipment) recheck(ctx context.Context, d *draft) error {
	if d.Risk() < plan.MayDestroy {
		return nil
	}
	latest, err := s.copyCluster(ctx, d.Namespaces())
	if err != nil {
		return err
	}
	if added := d.Impact(latest.objects).NewSince(d.shownImpact); len(added) > 0 {
		return stopError{bulleted("The plan is out of date. Since it was made, this has changed", added), runAgain}
	}
	// An undo must bring back what is deleted as it is now, and not as it was before the user was asked.
	_, err = s.backUpDependents(ctx, d, d.Dependents(latest.objects))
	return err
}
