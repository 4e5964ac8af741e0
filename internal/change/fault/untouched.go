package fault

import (
	"context"
	"slices"

	"github.com/kubedry/kubedry/internal/report"
)

// IsUntouched reports whether nobody has yet got at a fault, given the present failures of its checks.
// That is so while all that failed at first still fails, and the first object that the fault wrote is as it left it.
func (c *Client) IsUntouched(ctx context.Context, in *Injection, failures Failures) bool {
	passesNow := func(check Check) bool { return !failures.Has(check) }
	if len(in.FirstFailed) == 0 || slices.ContainsFunc(in.FirstFailed, passesNow) {
		return false
	}
	if len(in.Backups) == 0 || in.Backups[0].Edit == nil {
		return true
	}
	edit := in.Backups[0].Edit
	current, err := c.get(ctx, edit.Target)
	switch {
	case err != nil:
		return true // another fault keeps everyone from it
	case edit.Action() == report.Deleted:
		return current == nil || current.GetDeletionTimestamp() != nil
	case edit.Action() == report.Created:
		return current != nil
	}
	return current != nil && len(edit.Differences(edit.After, current)) == 0
}
