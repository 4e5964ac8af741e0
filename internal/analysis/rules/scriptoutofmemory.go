package rules

import "github.com/kubedry/kubedry/internal/analysis/evidence"

func init() {
	register(Rule{
		Name:       "scriptoutofmemory",
		Serves:     onlyRehearsal,
		BlindSpots: func(e *evidence.Case) []BlindSpot { return scriptsOutOfMemory(&e.Observation) },
	})
}

// scriptsOutOfMemory notes the scripts that were not played to their end. A real one may be killed for its memory.
func scriptsOutOfMemory(o *evidence.Observation) []BlindSpot {
	var spots []BlindSpot
	for _, pod := range o.Limits.OutOfMemory {
		spots = append(spots, BlindSpot{
			Object: o.After.WorkloadOf(pod),
			Summary: "Its command takes more memory than the simulated shell's limits allow, " +
				"so how it ends is not known. An exit for its image in --assume would settle that.",
			Decisive: true,
		})
	}
	return spots
}
