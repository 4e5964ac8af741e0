package drill

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// The parts of a score, in points.
const (
	fixPoints   = 50
	timePoints  = 20
	causePoints = 30
	hintCost    = 5
	harmCost    = 15
)

// A drill that takes up to fullPointsTime for each fault gets all of timePoints, and one that takes zeroPointsTime
// for each gets none.
const (
	fullPointsTime = 5 * time.Minute
	zeroPointsTime = 15 * time.Minute
)

// Score is from 0 to 100. Total is the sum of the other fields, or 0 if that sum is negative.
type Score struct {
	Total int `json:"total"`
	Fix   int `json:"fix"`
	Time  int `json:"time"`
	Cause int `json:"cause"`
	Hints int `json:"hints"`
	Harm  int `json:"harm"`
}

// score returns the score of a drill that was passed.
// Each wrong cause cancels a right one, so that naming many gains nothing.
func score(faults, causes []string, took time.Duration, hints, harms int) Score {
	named := sets.New(causes...)
	right := named.Intersection(sets.New(faults...)).Len()
	wrong := named.Len() - right
	perFault := took / time.Duration(len(faults))
	timeShare := float64(zeroPointsTime-perFault) / float64(zeroPointsTime-fullPointsTime)
	s := Score{
		Fix:   fixPoints,
		Time:  int(math.Round(timePoints * min(1, max(0, timeShare)))),
		Cause: causePoints * max(0, right-wrong) / len(faults),
		Hints: -hintCost * hints,
		Harm:  -harmCost * harms,
	}
	s.Total = max(0, s.Fix+s.Time+s.Cause+s.Hints+s.Harm)
	return s
}
