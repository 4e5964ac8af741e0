package ship

import (
	"context"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/twin"
)

// runAgain is the advice for a plan that is out of date.
const runAgain = "Run it again to see the change as it would be now."

// read copies the cluster for a twin, and decodes its objects.
func (s *shipment) read(ctx context.Context, namespaces []string) (twin.Options, []snapshot.Object, error) {
	copied, err := s.Copy(ctx, namespaces)
	if err != nil {
		return copied, nil, err
	}
	objects, err := copied.Source.Copy.Objects()
	return copied, objects, err
}

// newStakes reads the cluster again if p may destroy anything. It returns what has come to be at stake since p was judged, and the objects.
func (s *shipment) newStakes(ctx context.Context, p plan.Plan, judged plan.Stakes) ([]string, []snapshot.Object, error) {
	if p.Risk() < plan.MayDestroy {
		return nil, nil, nil
	}
	_, objects, err := s.read(ctx, namespacesOf(p.Steps))
	if err != nil {
		return nil, nil, err
	}
	return p.Stakes(objects).Since(judged), objects, nil
}

// recheck stops a confirmed change that would now destroy more than was shown.
// The objects that its steps name are checked as they are written.
func (s *shipment) recheck(ctx context.Context, d *draft) error {
	news, objects, err := s.newStakes(ctx, d.Plan, d.stakes)
	switch {
	case err != nil || objects == nil:
		return err
	case len(news) > 0:
		return stop{bulleted("The plan is out of date. Since it was made, this has changed", news), runAgain}
	}
	// An undo must bring back what is deleted as it is now, and not as it was before the question.
	d.dependents = nil
	_, err = s.keepDependents(ctx, d, d.Dependents(objects))
	return err
}
