package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/report"
)

// This file compares the outcomes of rehearsals.

// outcome is a rehearsal's report, with all that a slice and the whole must agree on as one line for each fact.
type outcome struct {
	report.Report
	facts sets.Set[string]
}

// kubedryIn returns a command that is offline, and keeps its state in dir.
func kubedryIn(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("kubedry", args...)
	cmd.Env = append(os.Environ(), "KUBEDRY_OFFLINE=1", "KUBEDRY_HOME="+dir)
	return cmd
}

// rehearseOutcome runs a rehearsal, which must come to a verdict.
func rehearseOutcome(t *testing.T, dir string, args ...string) outcome {
	t.Helper()
	var stderr bytes.Buffer
	cmd := kubedryIn(dir, slices.Concat(args, []string{"--report=json"})...)
	cmd.Stderr = &stderr
	output, exit := cmd.Output()
	var r report.Report
	if err := json.Unmarshal(output, &r); err != nil {
		t.Fatalf("%s gave no report: %v\n%s", cmd, exit, &stderr)
	}
	return outcome{r, factsOf(r).Insert(fmt.Sprint("exit status ", cmd.ProcessState.ExitCode()))}
}

// generatedSuffix matches what controllers add to a workload's name, in the letters of apimachinery's rand.String.
var generatedSuffix = regexp.MustCompile(`(-[bcdfghjklmnpqrstvwxz0-9]{5,10})+\b`)

func factsOf(r report.Report) sets.Set[string] {
	facts := sets.New[string]()
	add := func(format string, args ...any) {
		facts.Insert(generatedSuffix.ReplaceAllString(fmt.Sprintf(format, args...), "-*"))
	}
	add("verdict %s", r.Verdict)
	add("source of %d nodes and %d pods", r.Source.Nodes, r.Source.Pods)
	for label, findings := range map[string][]report.Finding{"finding": r.Findings, "preexisting": r.Preexisting} {
		for _, f := range findings {
			name := fmt.Sprint(label, " ", f.Severity, " ", f.Code, " ", f.Object)
			add("%s", name)
			if f.Mended {
				add("%s: mended", name)
			}
			for _, v := range f.Victims {
				add("%s: victim %s, host %q, needs %s, indirect %t", name, v.Object, v.Host, v.Needs, v.Indirect)
			}
		}
	}
	for _, spot := range r.BlindSpots {
		if spot.Decisive {
			add("blind spot %s: %s", spot.Object, spot.Summary)
		}
	}
	return facts
}

// disagreements returns the facts that a slice has and no whole run has,
// and those that every whole run has and a slice lacks. If the whole runs are alike, each slice must equal them.
func disagreements(sliced, whole []outcome) []string {
	ever, always := whole[0].facts, whole[0].facts
	for _, o := range whole[1:] {
		ever, always = ever.Union(o.facts), always.Intersection(o.facts)
	}
	lines := sets.New[string]()
	for _, o := range sliced {
		for fact := range o.facts.Difference(ever) {
			lines.Insert("only the slice: " + fact)
		}
		for fact := range always.Difference(o.facts) {
			lines.Insert("only the whole: " + fact)
		}
	}
	return sets.List(lines)
}

// tally lists each fact of some outcomes, with how many of them have it.
func tally(outcomes []outcome) (lines []string) {
	counts := map[string]int{}
	for _, o := range outcomes {
		for fact := range o.facts {
			counts[fact]++
		}
	}
	for _, fact := range sets.List(sets.KeySet(counts)) {
		lines = append(lines, fmt.Sprintf("%d of %d: %s", counts[fact], len(outcomes), fact))
	}
	return lines
}

func TestSliceDisagreements(t *testing.T) {
	runs := func(factsOfRuns ...[]string) (outcomes []outcome) {
		for _, facts := range factsOfRuns {
			outcomes = append(outcomes, outcome{facts: sets.New(facts...)})
		}
		return outcomes
	}
	whole := runs([]string{"always", "by chance"}, []string{"always"})
	for _, c := range []struct{ slice, want []string }{
		{[]string{"always"}, nil},
		{[]string{"always", "by chance"}, nil},
		{[]string{"by chance"}, []string{"only the whole: always"}},
		{[]string{"always", "never"}, []string{"only the slice: never"}},
	} {
		if got := disagreements(runs([]string{"always"}, c.slice), whole); !slices.Equal(got, c.want) {
			t.Errorf("a slice with %q: got %q, want %q", c.slice, got, c.want)
		}
	}
}
