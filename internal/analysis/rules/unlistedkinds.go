package rules

import (
	"fmt"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/report"
)

func init() { register(Rule{Name: "unlistedkinds", Serves: onlyRehearsal, BlindSpots: unlistedKinds}) }

// unlistedKinds notes the custom kinds that the twin could not list, where the change may have deleted objects of them.
func unlistedKinds(e *evidence.Case) []BlindSpot {
	if !deletesAnything(e) {
		return nil
	}
	var spots []BlindSpot
	for _, definition := range e.ItemsBefore {
		if definition.Unlisted == "" {
			continue
		}
		spot := BlindSpot{Object: definition.Ref, Detail: definition.Unlisted}
		spot.Summary = fmt.Sprintf(
			"No %s could be listed, so whether any go with what is deleted is not known.", definition.Ref.Name)
		if e.Change.Did(report.Deleted, definition.Ref) {
			spot.Summary = "The objects that go with it are not known, since they could not be listed."
			spot.Decisive = true
		}
		spots = append(spots, spot)
	}
	return spots
}
