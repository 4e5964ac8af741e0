package ship

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
)

// admission is what the server has said to a dry run of the way back.
type admission struct {
	// parts has those that it admits, and steps their requests.
	parts   []undo.Part
	steps   []plan.Step
	refused []refusedPart
	// thenAgain is set if the refused parts may be admitted once the steps have been written.
	thenAgain bool
}

type refusedPart struct {
	undo.Part
	message string
}

func (r refusedPart) reason() string { return "the server refuses to take it back: " + r.message }

func leftover(part undo.Part, reason string) report.Leftover {
	return report.Leftover{Object: part.Object, Field: part.Section.String(), Reason: reason}
}

// admit sends parts to the server as a dry run. One that is refused does not hold up the others, even of the same object.
func (c *cluster) admit(ctx context.Context, parts []undo.Part) (admission, error) {
	var a admission
	drafting, err := plan.NewDraft(c.config)
	if err != nil {
		return a, err
	}
	for _, group := range undo.ByObject(parts) {
		steps, refusal, err := draftParts(ctx, drafting, group)
		if err != nil {
			return a, err
		}
		if refusal != "" && len(group) > 1 {
			if group, err = c.admitSections(ctx, group, &a); err != nil {
				return a, err
			}
			if steps, refusal, err = draftParts(ctx, drafting, group); err != nil {
				return a, err
			}
		}
		if refusal == "" {
			a.parts, a.steps = append(a.parts, group...), append(a.steps, steps...)
			continue
		}
		for _, part := range group {
			a.refused = append(a.refused, refusedPart{part, refusal})
		}
	}
	return a, nil
}

// draftParts adds the parts of one object to a draft. It returns their steps, or the server's refusal.
func draftParts(ctx context.Context, drafting *plan.Draft, group []undo.Part) (drafted []plan.Step, refusal string, err error) {
	steps, err := undo.Steps(group)
	if err != nil {
		return nil, "", err
	}
	earlier := len(drafting.Steps())
	for _, step := range steps {
		refusal, err := refusalIn(step, drafting.Add(ctx, step))
		if refusal != "" || err != nil {
			return nil, refusal, err
		}
	}
	return drafting.Steps()[earlier:], "", nil
}

// admitSections returns those sections of one object that the server admits together, and notes the others in a.
func (c *cluster) admitSections(ctx context.Context, group []undo.Part, a *admission) ([]undo.Part, error) {
	var admitted []undo.Part
	for _, part := range group {
		with := append(slices.Clip(admitted), part)
		steps, err := undo.Steps(with)
		if err != nil {
			return nil, err
		}
		patch := steps[0]
		refusal, err := refusalIn(patch, c.client.Try(ctx, patch))
		switch {
		case err != nil:
			return nil, err
		case refusal == "":
			admitted = with
		default:
			a.refused = append(a.refused, refusedPart{part, refusal})
		}
	}
	return admitted, nil
}

// refusalIn tells the server's answer to a step, which it makes fit to show, from a failure to reach the server.
func refusalIn(step plan.Step, err error) (string, error) {
	if errors.As(err, new(apierrors.APIStatus)) {
		return step.Clean(err.Error()), nil
	}
	return "", err
}
