package drill

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// textWriter builds the text form of a View.
type textWriter struct{ strings.Builder }

// line makes its text safe for a terminal, since the arguments may come from a cluster or a fault file.
func (w *textWriter) line(format string, args ...any) {
	fmt.Fprintln(w, textfmt.Printable(fmt.Sprintf(format, args...)))
}

// list writes nothing, not even the heading, if there are no items.
func (w *textWriter) list(heading string, items []string) {
	if len(items) > 0 {
		w.line("%s", heading)
	}
	for _, item := range items {
		w.line("  - %s", item)
	}
}

func (w *textWriter) hint(number int, h fault.Hint) {
	w.line("Hint %d, for %d points\n  look  %s\n  if    %s\n  then  %s", number, hintCost, h.Look, h.If, h.Then)
}

// String returns the part of the view that is news after the command that made it.
func (v View) String() string {
	var w textWriter
	switch {
	case v.Phase != Running:
		w.outcome(v)
	case v.Hint != nil:
		w.hint(len(v.Hints), *v.Hint)
	case len(v.Failing) > 0:
		w.list("NOT FIXED", v.Failing)
	case v.Note == "":
		w.briefing(v)
	}
	if v.Note != "" {
		w.line("%s", v.Note)
	}
	return w.String()
}

func (w *textWriter) briefing(v View) {
	w.list("What you notice", v.Symptoms)
	for i, hint := range v.Hints {
		w.hint(i+1, hint)
	}
	if v.Diagnoses > 0 {
		times := textfmt.Count(v.Diagnoses, "time")
		w.line("kubedry why, or another command that copies the cluster, has run %s.", times)
	}
	w.line("\nThe application is in the namespace %s.", v.Namespace)
	if v.Lab != "" {
		w.line("Use kubectl and kubedry lab ssh, after: export KUBECONFIG=%s", textfmt.ShellWord(v.Kubeconfig))
	} else {
		w.line("Use kubectl --context %s.", textfmt.ShellWord(v.Context))
	}
	w.line("When you have fixed it: kubedry drill check --cause FAULT, with a name from kubedry drill list.")
	w.line("kubedry drill hint and kubedry why cost %d points each, and kubedry drill restore gives up.", hintCost)
}

func (w *textWriter) outcome(v View) {
	switch {
	case v.Phase == Passed:
		s := v.Score
		w.line("PASSED  %d of 100, in %s", s.Total, v.Took)
		w.line("  fix %d, time %d of %d, root cause %d of %d, hints %d, harm %d",
			s.Fix, s.Time, timePoints, s.Cause, causePoints, s.Hints, s.Harm)
	case len(v.Failing) == 0:
		w.line("GIVEN UP  All is restored, and the cluster has recovered.")
	default:
		w.line("GIVEN UP")
	}
	w.list("The faults are undone, but these checks still fail", v.Failing)
	w.list("\nHarm on the way", v.Harm)
	if !v.HarmJudged && v.Phase == Passed {
		w.line("  There is no audit log, so only the harm that is left in the cluster was judged.")
	}
	for _, debrief := range v.Debrief {
		w.line("\nThe fault was %s", debrief.Fault)
		for _, step := range debrief.Diagnosis {
			w.line("  look   %s\n  shows  %s", step.Look, step.Shows)
		}
		w.line("  cause  %s", debrief.Cause)
		for _, command := range debrief.Fix {
			w.line("  fix    %s", command)
		}
	}
	if v.Lab != "" {
		w.line("\nThe lab stays up until: kubedry lab down %s", v.Lab)
	}
}

// String returns the faults as a table.
func (list List) String() string {
	rows := [][]string{{"FAULT", "AREA", "DRILL ON", "WHAT IS BROKEN"}}
	for _, entry := range list {
		where := "any"
		if entry.LabOnly {
			where = "lab"
		}
		rows = append(rows, []string{entry.Name, string(entry.Area), where, entry.Summary})
	}
	return textfmt.Columns("", rows)
}

// String returns the results as a table, with a summary.
func (s Scores) String() string {
	if len(s.Results) == 0 {
		return "No drill has ended yet. Start one with: kubedry drill start --random\n"
	}
	rows := [][]string{{"ENDED", "FAULTS", "CHOSEN", "OUTCOME", "TOOK", "SCORE"}}
	for _, result := range s.Results {
		rows = append(rows, result.row())
	}
	return textfmt.Columns("", rows) + "\n" + s.summary() + "\n"
}

func (r Result) row() []string {
	chosen := "by name"
	if r.Random {
		chosen = "at random"
	}
	ended := r.Ended.Local().Format("2006-01-02 15:04")
	faults := cmp.Or(strings.Join(r.Faults, ","), "unknown")
	return []string{ended, faults, chosen, string(r.Phase), r.Took.String(), strconv.Itoa(r.Score.Total)}
}

// recentResults is how many of the latest results get a mean of their own.
const recentResults = 5

func (s Scores) summary() string {
	fixed := sets.New[string]()
	for _, result := range s.Results {
		if result.Phase == Passed {
			fixed.Insert(result.Faults...)
		}
	}
	summary := fmt.Sprintf("%s fixed in %s. The mean score is %d",
		textfmt.Count(fixed.Len(), "fault"), textfmt.Count(len(s.Results), "drill"), meanScore(s.Results))
	if older := len(s.Results) - recentResults; older > 0 {
		summary += fmt.Sprintf(", and %d in the last %d", meanScore(s.Results[older:]), recentResults)
	}
	return summary + "."
}

func meanScore(results []Result) int {
	sum := 0
	for _, result := range results {
		sum += result.Score.Total
	}
	return sum / len(results)
}
