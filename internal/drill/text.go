package drill

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/fault"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// text is being written. What goes into it may come from a cluster or a fault file.
type text struct{ strings.Builder }

func (t *text) line(format string, args ...any) {
	fmt.Fprintln(t, textfmt.Printable(fmt.Sprintf(format, args...)))
}

func (t *text) list(heading string, items []string) {
	if len(items) > 0 {
		t.line("%s", heading)
	}
	for _, item := range items {
		t.line("  - %s", item)
	}
}

func (t *text) hint(number int, h fault.Hint) {
	t.line("Hint %d, for %d points\n  look  %s\n  if    %s\n  then  %s", number, hintPrice, h.Look, h.If, h.Then)
}

func (v View) String() string {
	var t text
	switch {
	case v.State != Running:
		t.ending(v)
	case v.Hint != nil:
		t.hint(len(v.Hints), *v.Hint)
	case len(v.Failing) > 0:
		t.list("NOT MENDED", v.Failing)
	case v.Note == "":
		t.briefing(v)
	}
	if v.Note != "" {
		t.line("%s", v.Note)
	}
	return t.String()
}

func (t *text) briefing(v View) {
	t.list("What you notice", v.Symptoms)
	for i, h := range v.Hints {
		t.hint(i+1, h)
	}
	if t.line("\nThe application is in the namespace %s.", v.Namespace); v.Lab != "" {
		t.line("Use kubectl and kubedry lab ssh, after: export KUBECONFIG=%s", textfmt.ShellWord(v.Kubeconfig))
	} else {
		t.line("Use kubectl --context %s.", textfmt.ShellWord(v.Context))
	}
	t.line("When it is mended: kubedry drill check --cause FAULT, with a name from kubedry drill list.")
	t.line("kubedry drill hint costs %d points, and kubedry drill restore gives up.", hintPrice)
}

func (t *text) ending(v View) {
	if s := v.Score; v.State == Passed {
		t.line("PASSED  %d of 100, in %s", s.Total, v.Took)
		t.line("  fix %d, time %d of %d, root cause %d of %d, hints %d, harm %d", s.Fix, s.Time, timePoints, s.Cause, causePoints, s.Hints, s.Harm)
	} else if len(v.Failing) == 0 {
		t.line("GIVEN UP  All is restored, and the cluster has recovered.")
	} else {
		t.line("GIVEN UP")
	}
	t.list("All is put back, and yet", v.Failing)
	if t.list("\nHarm on the way", v.Harm); !v.HarmJudged && v.State == Passed {
		t.line("  Harm was not judged, for lack of an audit log.")
	}
	for _, d := range v.Debrief {
		t.line("\nThe fault was %s\n  cause  %s", d.Fault, d.Cause)
		for _, command := range d.Fix {
			t.line("  fix    %s", command)
		}
	}
	if v.Lab != "" {
		t.line("\nThe lab stays up until: kubedry lab down %s", v.Lab)
	}
}

func (all List) String() string {
	rows := [][]string{{"FAULT", "AREA", "DRILL ON", "WHAT IS BROKEN"}}
	for _, e := range all {
		rows = append(rows, []string{e.Name, string(e.Area), map[bool]string{true: "lab", false: "any"}[e.LabOnly], e.Summary})
	}
	return textfmt.Columns("", rows)
}

// recent is how many results make the latest form.
const recent = 5

func (all Scores) String() string {
	if len(all.Results) == 0 {
		return "No drill has ended yet. Start one with: kubedry drill start --random\n"
	}
	rows, passed := [][]string{{"ENDED", "FAULTS", "CHOSEN", "OUTCOME", "TOOK", "SCORE"}}, sets.New[string]()
	for _, r := range all.Results {
		rows = append(rows, []string{
			r.Ended.Local().Format("2006-01-02 15:04"), strings.Join(r.Faults, ","), map[bool]string{true: "at random", false: "by name"}[r.Random],
			string(r.State), r.Took.String(), strconv.Itoa(r.Score.Total),
		})
		if r.State == Passed {
			passed.Insert(r.Faults...)
		}
	}
	mean := func(results []Result) (sum int) {
		for _, r := range results {
			sum += r.Score.Total
		}
		return sum / len(results)
	}
	summary := fmt.Sprintf("\n%s mended in %s. The mean score is %d", textfmt.Count(passed.Len(), "fault"), textfmt.Count(len(all.Results), "drill"), mean(all.Results))
	if len(all.Results) > recent {
		summary += fmt.Sprintf(", and %d in the last %d", mean(all.Results[len(all.Results)-recent:]), recent)
	}
	return textfmt.Columns("", rows) + summary + ".\n"
}
