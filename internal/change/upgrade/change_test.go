package upgrade

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/report"
)

func TestABatchIsDoneWhenItsUncordonHasSucceeded(t *testing.T) {
	batches := [][]string{{"a", "b"}, {"c"}, {"d"}}
	var steps []change.Step // one a minute, up to the uncordon of the second batch, which fails
	for minute := range time.Duration(2 * stepsPerBatch) {
		began := minute * time.Minute
		steps = append(steps, change.Step{Began: began, Ended: began + time.Minute, Succeeded: minute < 5})
	}
	const threeMinutes = report.Duration(3 * time.Minute)
	want := []report.Turn{
		{Nodes: []string{"a", "b"}, Done: true, Took: threeMinutes},
		{Nodes: []string{"c"}, At: threeMinutes},
	}
	for begun := stepsPerBatch + 1; begun <= len(steps); begun++ {
		if diff := cmp.Diff(want, turnsOf(batches, steps[:begun])); diff != "" {
			t.Errorf("with %d steps begun (-want +got):\n%s", begun, diff)
		}
	}
}
