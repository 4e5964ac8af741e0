package analysis

import (
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// unfinishedWork returns a decisive blind spot if a rehearsal ended at its limit on pods,
// or with work still going about which nothing else has been found.
func unfinishedWork(c *evidence.Case, found Result) []report.BlindSpot {
	going := stillGoing(c, found)
	ended := fmt.Sprintf("The rehearsal ended at %s", report.Duration(c.Elapsed(c.After.At)))
	withWork := "with work still going: " + textfmt.Some(going, 4)
	var summary string
	switch {
	case c.Limits.Pods > 0:
		summary = fmt.Sprintf("%s, since it needs more than its limit of %d pods", ended, c.Limits.Pods)
		if len(going) > 0 {
			summary += ", " + withWork
		}
		summary += ". A higher --max-pods shows how it ends."
	case len(going) > 0:
		summary = fmt.Sprintf("%s %s. A longer --horizon shows how it ends.", ended, withWork)
	default:
		return nil
	}
	return []report.BlindSpot{{Summary: summary, Decisive: true}}
}

func stillGoing(c *evidence.Case, found Result) []string {
	var going []string
	for _, object := range c.Progress.Pending {
		if !found.Faults(object) {
			going = append(going, object.String())
		}
	}
	slices.Sort(going)
	going = slices.Compact(going)
	if !c.CutOff {
		return going
	}
	isStuckDeletion := func(f report.Finding) bool { return f.Code == report.DeletionStuck }
	if c.Change.Running && !slices.ContainsFunc(found.Findings, isStuckDeletion) {
		going = append(going, c.Change.Intent().Name)
	}
	for _, item := range c.ItemsAfter {
		if item.GetDeletionTimestamp() != nil && c.Change.Wrote(item.Ref) && !found.Faults(item.Ref) {
			going = append(going, "the deletion of "+item.Ref.String())
		}
	}
	return going
}
