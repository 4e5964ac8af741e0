package ship

import (
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// differences returns what a draft does to each object, as the user is shown it. It sorts dependents.
func (d *draft) differences(dependents []plan.Dependent) []report.Difference {
	slices.SortStableFunc(dependents, func(a, b plan.Dependent) int { return importance(b) - importance(a) })
	var diffs []report.Difference
	for _, e := range d.Edits() {
		diffs = append(diffs, d.differenceOf(e, dependents))
	}
	for _, pod := range d.evicted {
		eviction := report.Change{Object: kube.KindPod.Of(&pod), Action: report.Evicted}
		diffs = append(diffs, report.Difference{Change: eviction, UID: string(pod.UID)})
	}
	if d.helm != nil {
		return d.helm.presentable(diffs)
	}
	return diffs
}

func (d *draft) differenceOf(e plan.Edit, dependents []plan.Dependent) report.Difference {
	diff := report.Difference{Change: report.Change{Object: e.Object, Action: e.Action(), Fields: e.Fields()}}
	if e.Before != nil {
		diff.UID = string(e.Before.GetUID())
	}
	if e.Action() != report.Deleted {
		diff.Text = e.Diff()
	}
	for _, dependent := range dependents {
		step := d.Steps[dependent.Step]
		if step.Target == e.Target && step.Action() == e.Action() {
			diff.GoesWith = append(diff.GoesWith, dependent.Object)
		}
	}
	if !d.Intent.Undoes { // an undo gives the fields back to their managers
		for _, takeover := range e.Takeovers() {
			diff.TakesOver = append(diff.TakesOver, describeTakeover(takeover))
		}
	}
	return diff
}

func describeTakeover(t plan.Takeover) string {
	return fmt.Sprintf("%s from %q", textfmt.Some(t.Fields, 5), t.Manager)
}

// importance is highest for the dependents that would be missed most.
func importance(d plan.Dependent) int {
	switch {
	case d.ControllerMade:
		return 0
	case d.Is(kube.KindPersistentVolumeClaim):
		return 2
	}
	return 1
}

// dryRunLimits returns a note for each thing that the dry runs could not show.
func (d *draft) dryRunLimits() []string {
	var notes []string
	var unchecked []kube.Ref
	for _, step := range d.Steps {
		if step.Unchecked {
			unchecked = append(unchecked, step.Object)
		}
	}
	if len(unchecked) > 0 {
		notes = append(notes, fmt.Sprintf("The real webhooks could not yet be asked about %s: "+
			"the dry run needs an object that this change creates.", someOf(unchecked, 5)))
	}
	if repeated := d.UpdatedTwice(); len(repeated) > 0 {
		notes = append(notes, fmt.Sprintf("The diff has only the first of several writes to %s. "+
			"A first server-side apply may go on to remove fields, which the rehearsal names.", someOf(repeated, 5)))
	}
	return notes
}
