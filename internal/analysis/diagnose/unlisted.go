package diagnose

import (
	"fmt"
	"slices"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/report"
)

// unlistedKinds names the custom kinds that the twin could not list, where the change may have deleted objects of them.
func (j *judge) unlistedKinds() {
	if !slices.ContainsFunc(j.Change.Requests(), func(q change.Request) bool { return q.Action == report.Deleted }) {
		return
	}
	for _, definition := range j.ItemsBefore {
		if definition.Unlisted == "" {
			continue
		}
		spot := report.BlindSpot{
			Object: definition.Ref, Cause: definition.Unlisted,
			Summary: fmt.Sprintf("No %s could be listed, so whether any go with what is deleted is not known.", definition.Ref.Name),
		}
		if j.Change.Did(report.Deleted, definition.Ref) {
			spot.Summary, spot.Decisive = "The objects that go with it are not known, since they could not be listed.", true
		}
		j.blind(spot)
	}
}

// itemsLeft returns the objects that are there after the change. Those of a kind
// that can no longer be listed are taken to be as they were, and not to be gone.
func (c *Case) itemsLeft() []observe.Item {
	left := slices.Clip(c.ItemsAfter)
	for _, definition := range c.ItemsAfter {
		if definition.Unlisted == "" || definition.GetDeletionTimestamp() != nil {
			continue
		}
		for _, item := range c.ItemsBefore {
			if item.Custom == nil || item.Resource.String() != definition.Ref.Name {
				continue
			}
			if !c.Change.Did(report.Deleted, item.Ref) && !c.Change.Did(report.Deleted, namespaceOf(item.Ref)) {
				left = append(left, item)
			}
		}
	}
	return left
}
