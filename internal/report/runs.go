package report

import (
	"slices"
)

// Runs is how many runs of one rehearsal came to each verdict.
type Runs struct {
	Safe    int `json:"safe"`
	Unsafe  int `json:"unsafe"`
	Unknown int `json:"unknown"`
}

// Total is how many there were.
func (r Runs) Total() int { return r.Safe + r.Unsafe + r.Unknown }

// Badness orders verdicts from safe to unsafe. It is -1 for what is none.
func (v Verdict) Badness() int { return slices.Index([]Verdict{Safe, Unknown, Unsafe}, v) }

// OfRuns returns the report of the worst run, with the findings of them all and the number of runs that had each.
func OfRuns(runs []Report) Report {
	runs = slices.SortedStableFunc(slices.Values(runs), func(a, b Report) int { return b.Verdict.Badness() - a.Verdict.Badness() })
	whole := runs[0]
	whole.Findings = nil
	verdicts := map[Verdict]int{}
	for _, run := range runs {
		verdicts[run.Verdict]++
		counted := map[int]bool{} // a run may have several that are alike, such as one for each port
		for _, f := range run.Findings {
			i := 0
			for i < len(whole.Findings) && (counted[i] || !f.IsSame(whole.Findings[i]) || f.Severity != whole.Findings[i].Severity) {
				i++
			}
			if i == len(whole.Findings) {
				whole.Findings = append(whole.Findings, f)
			}
			whole.Findings[i].Runs++
			counted[i] = true
		}
	}
	whole.Runs = Runs{Safe: verdicts[Safe], Unsafe: verdicts[Unsafe], Unknown: verdicts[Unknown]}
	return whole
}
