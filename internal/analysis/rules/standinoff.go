package rules

import (
	"fmt"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{Name: "standinoff", Serves: onlyRehearsal, BlindSpots: workOfSwitchedOffStandIns})
}

// workOfSwitchedOffStandIns notes what waits for a stand-in that the user has switched off.
// That decides nothing, since the user has asked for a cluster in which the work is not done.
func workOfSwitchedOffStandIns(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	for _, off := range e.Twin.StandIns.Off {
		if len(off.Undone) > 0 {
			const summary = "The stand-in %s is switched off, so its work was not done for %s."
			spots = append(spots, BlindSpot{Summary: fmt.Sprintf(summary, off.Name, textfmt.Some(off.Undone, 4))})
		}
	}
	return spots
}
