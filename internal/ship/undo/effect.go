package undo

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/report"
)

// Effect is all that a change did, or may have done, to one object.
type Effect struct {
	plan.Edit
	// Unconfirmed is set if no answer to the write was recorded, so that After is only what the dry run predicted.
	Unconfirmed bool
	// TakenBy is the deletion or scale-down that took the object along, if one did.
	TakenBy *plan.Edit

	// laterUIDs has the UIDs under which later undos have created the object again.
	laterUIDs []types.UID
}

// isSameObject reports whether now is the object that the change left, or one that an undo has put in its place.
func (e Effect) isSameObject(now *unstructured.Unstructured) bool {
	return now.GetUID() == e.After.GetUID() || slices.Contains(e.laterUIDs, now.GetUID())
}

// FollowRecreations tells effects of a later change that has been undone. Where that change deleted an object
// and its undo created the object again, the new object counts as the old one, though it has another UID.
func FollowRecreations(effects, laterChange, itsUndo []Effect) {
	for _, later := range laterChange {
		i := slices.IndexFunc(itsUndo, func(e Effect) bool {
			return e.Target == later.Target && e.After != nil && !e.Unconfirmed
		})
		if i < 0 || later.Action() == report.Created {
			continue
		}
		for j, e := range effects {
			if e.After != nil && e.isSameObject(later.Before) {
				effects[j].laterUIDs = append(effects[j].laterUIDs, itsUndo[i].After.GetUID())
			}
		}
	}
}

// effects returns one effect for each object of the steps that may have been made. marks has each step's last mark.
func (h header) effects(marks map[int]mark) []Effect {
	mayBeMade := func(step int) bool { return marks[step].State == sending || marks[step].State == sent }
	var effects []Effect
	for step, planned := range h.Steps {
		if !mayBeMade(step) {
			continue
		}
		e := Effect{Edit: ptr.Deref(marks[step].Edit, planned), Unconfirmed: marks[step].State == sending}
		i := slices.IndexFunc(effects, func(earlier Effect) bool { return earlier.Target == e.Target })
		if i < 0 {
			effects = append(effects, e)
			continue
		}
		// An unconfirmed second update tells nothing, since its dry run knew nothing of the first.
		if !e.Unconfirmed || effects[i].After == nil {
			e.Before = withEditsBetween(effects[i].Edit, e.Edit)
			effects[i] = e
		}
	}
	for _, dependent := range h.Dependents {
		if !mayBeMade(dependent.Step) {
			continue
		}
		e := Effect{Edit: dependent.Edit}
		if dependent.Step >= 0 && dependent.Step < len(h.Steps) { // a drain is not one of the steps
			e.TakenBy = &h.Steps[dependent.Step]
		}
		effects = append(effects, e)
	}
	return slices.DeleteFunc(effects, func(e Effect) bool { return e.Before == nil && e.After == nil })
}

// withEditsBetween returns an object as it was before the first of two writes, but with what others have written
// between the two. That is not part of the change, and must not be reverted with it.
func withEditsBetween(first, second plan.Edit) *unstructured.Unstructured {
	if first.Before == nil || first.After == nil || second.Before == nil {
		return first.Before
	}
	// Others went from first.After to second.Before. Reverting the opposite edit makes that same edit.
	merged, _ := revert("", second.Before.Object, first.After.Object, first.Before.Object)
	content, _ := merged.(map[string]any)
	before := (&unstructured.Unstructured{Object: content}).DeepCopy()
	byOthers := plan.OwnershipChange{From: first.After.GetManagedFields(), To: second.Before.GetManagedFields()}
	before.SetManagedFields(byOthers.ApplyTo(first.Before.GetManagedFields()))
	return before
}
