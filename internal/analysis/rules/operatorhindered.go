package rules

import (
	"cmp"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
)

func init() {
	register(Rule{
		Name:       "operatorhindered",
		Serves:     []evidence.Purpose{evidence.Rehearsal, evidence.Experiment},
		BlindSpots: hinderedOperators,
	})
}

// hinderedOperators gives a decisive blind spot to each operator that was run, and needs what a twin does not have.
// An experiment adds those that have first needed it for the next pods.
func hinderedOperators(e *evidence.Case) []BlindSpot {
	var spots []BlindSpot
	ran := NewRealOperators(e)
	for _, a := range e.LatestOperators() {
		obstacle, summary := ran.Obstacle(a), " So what it would do is not known."
		if e.Purpose == evidence.Experiment {
			obstacle, summary = cmp.Or(a.GivenUp, a.WebhookFailed), " So the next pods were not tried with it."
		}
		isKnown := e.Purpose == evidence.Experiment && !ran.works(a.Workload)
		if !obstacle.IsZero() && !isKnown {
			spots = append(spots, BlindSpot{
				Object: a.Workload, Summary: obstacle.Reason + summary, Detail: obstacle.Message, Decisive: true,
			})
		}
	}
	return spots
}
