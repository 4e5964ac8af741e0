package ship

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/ship/undo"
)

// checkedParts is parts of an undo or a rollback, sorted by the server's answer to their dry run.
type checkedParts struct {
	accepted []undo.Part
	// steps has the requests that revert the accepted parts.
	steps   []plan.Step
	refused []refusedPart
}

type refusedPart struct {
	undo.Part
	// message is the server's, with credentials masked.
	message string
}

// refusalReason says why a part is left, if the server has refused to revert it with that message.
func refusalReason(message string) string { return "the server refuses to take it back: " + message }

func leftover(part undo.Part, reason string) report.Leftover {
	return report.Leftover{Object: part.Object, Field: part.Section.String(), Reason: reason}
}

func describeLeftover(l report.Leftover) string {
	where := ""
	if l.Field != "" {
		where = ", at " + l.Field
	}
	return fmt.Sprintf("%s is left as it is%s: %s.", l.Object, where, strings.TrimSuffix(l.Reason, "."))
}

// revertPlan returns the plan for steps that revert a change.
func revertPlan(command string, steps []plan.Step) plan.Plan {
	return plan.Plan{Intent: change.UndoIntent(), Command: command, Steps: steps, RemoveStuckPods: true}
}

// dryRunParts sends the requests that revert those parts as dry runs.
// A part that is refused does not hold up the others, not even those of the same object.
func (c *cluster) dryRunParts(ctx context.Context, parts []undo.Part) (checkedParts, error) {
	dryRuns, err := plan.NewDraft(c.config)
	if err != nil {
		return checkedParts{}, err
	}
	var checked checkedParts
	for _, group := range undo.ByObject(parts) {
		steps, refusal, err := draftObject(ctx, dryRuns, group)
		if err != nil {
			return checkedParts{}, err
		}
		if refusal != "" && len(group) > 1 {
			var refused []refusedPart
			group, refused, err = c.dryRunSections(ctx, group)
			if err != nil {
				return checkedParts{}, err
			}
			checked.refused = append(checked.refused, refused...)
			steps, refusal, err = draftObject(ctx, dryRuns, group)
			if err != nil {
				return checkedParts{}, err
			}
		}
		if refusal == "" {
			checked.accepted = append(checked.accepted, group...)
			checked.steps = append(checked.steps, steps...)
			continue
		}
		for _, part := range group {
			checked.refused = append(checked.refused, refusedPart{part, refusal})
		}
	}
	return checked, nil
}

// draftObject adds the parts of one object to a draft. It returns their steps, or the server's refusal.
func draftObject(
	ctx context.Context, dryRuns *plan.Draft, group []undo.Part,
) (drafted []plan.Step, refusal string, err error) {
	steps, err := undo.Steps(group)
	if err != nil {
		return nil, "", err
	}
	earlier := len(dryRuns.Steps())
	for _, step := range steps {
		refusal, err := refusalIn(step, dryRuns.Add(ctx, step))
		if refusal != "" || err != nil {
			return nil, refusal, err
		}
	}
	return dryRuns.Steps()[earlier:], "", nil
}

// dryRunSections divides the sections of one object into those that the server accepts together, and the others.
func (c *cluster) dryRunSections(
	ctx context.Context, group []undo.Part,
) (accepted []undo.Part, refused []refusedPart, err error) {
	for _, part := range group {
		candidates := append(slices.Clip(accepted), part)
		steps, err := undo.Steps(candidates)
		if err != nil {
			return nil, nil, err
		}
		patch := steps[0]
		refusal, err := refusalIn(patch, c.client.DryRun(ctx, patch))
		switch {
		case err != nil:
			return nil, nil, err
		case refusal == "":
			accepted = candidates
		default:
			refused = append(refused, refusedPart{part, refusal})
		}
	}
	return accepted, refused, nil
}

// refusalIn returns the message of the server's answer to a step, with credentials masked.
// If err is not an answer of the server, it returns err.
func refusalIn(step plan.Step, err error) (string, error) {
	if errors.As(err, new(apierrors.APIStatus)) {
		return step.MaskCredentials(err.Error()), nil
	}
	return "", err
}
