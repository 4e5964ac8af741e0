package rehearse

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/change/gitops/syncer"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/change/program"
	"github.com/kubedry/kubedry/internal/change/upgrade"
	"github.com/kubedry/kubedry/internal/kube"
)

// newChange binds a description to the twin. This is the one place that tells the kinds of change apart.
func (t *observedTwin) newChange(ctx context.Context, spec ChangeSpec) (change.Change, error) {
	if kinds := spec.countKinds(); kinds != 1 {
		return nil, fmt.Errorf("a change must be of exactly one kind, and this one is of %d", kinds)
	}
	switch {
	case spec.Kubectl != nil:
		return kubectl.NewChange(*spec.Kubectl, t), nil
	case spec.Program != nil:
		return program.NewChange(*spec.Program, t)
	case spec.Plan != nil:
		return plan.NewChange(*spec.Plan, t.Config(), t.observer), nil
	case spec.Fault != nil:
		return fault.NewChange(ctx, *spec.Fault, t)
	case spec.Upgrade != nil:
		return upgrade.NewChange(*spec.Upgrade, t)
	case spec.Merge != nil:
		return syncer.Prepare(ctx, spec.Merge, t, t.setUp)
	default:
		return t.newSequence(ctx, spec.Sequence)
	}
}

func (t *observedTwin) newSequence(ctx context.Context, specs []ChangeSpec) (change.Change, error) {
	var sequence change.Sequence
	for _, spec := range specs {
		part, err := t.newChange(ctx, spec)
		if err != nil {
			return nil, err
		}
		sequence = append(sequence, part)
	}
	programs := kube.Filter(sequence.Intents(), func(intent change.Intent) bool { return intent.Program })
	if len(programs) > 1 {
		return nil, errors.New("a sequence can run only one program")
	}
	return sequence, nil
}

func (s ChangeSpec) countKinds() int {
	set := []bool{
		s.Kubectl != nil, s.Program != nil, s.Plan != nil, s.Fault != nil, s.Upgrade != nil, s.Merge != nil,
		len(s.Sequence) > 0,
	}
	return len(kube.Filter(set, func(isSet bool) bool { return isSet }))
}
