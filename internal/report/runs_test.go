package report

import (
	"reflect"
	"testing"
)

func TestOfRunsKeepsTheWorstAndCountsEachFinding(t *testing.T) {
	dip, outage := Finding{Code: Outage, Severity: Warning}, Finding{Code: Outage, Severity: Error}
	in := func(f Finding, runs int) Finding {
		f.Runs = runs
		return f
	}
	got := OfRuns([]Report{
		{Verdict: Safe, Played: 1, Findings: []Finding{dip}},
		{Verdict: Unknown, Played: 2},
		{Verdict: Unsafe, Played: 3, Findings: []Finding{outage, outage}},
		{Verdict: Unsafe, Played: 4, Findings: []Finding{outage, dip}},
	})
	want := Report{
		Verdict: Unsafe, Played: 3, Runs: Runs{Safe: 1, Unsafe: 2, Unknown: 1},
		Findings: []Finding{in(outage, 2), in(outage, 1), in(dip, 2)},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
