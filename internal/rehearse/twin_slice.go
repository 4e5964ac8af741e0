package rehearse

import (
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/rehearse/slice"
)

// isPastSlice reports whether the twin has needed more of the cluster than it has. There is no use in going on then.
func (t *observedTwin) isPastSlice() bool { return !t.Needs().IsEmpty() }

// withFootprint adds to an outcome what the play has reached, if the twin has only a slice of its cluster.
func (t *observedTwin) withFootprint(outcome Outcome, e *evidence.Evidence) Outcome {
	if t.LeftOut() != nil {
		outcome.Footprint = slice.FootprintOf(e, outcome.Report, t.Needs())
	}
	return outcome
}
