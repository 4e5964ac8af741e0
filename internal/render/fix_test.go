package render

import (
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/report"
)

func TestEveryFormatShowsTheFixOrWhatWasTried(t *testing.T) {
	search := &report.FixSearch{Summary: "Rehearsed 1 candidate.", Tried: []report.FixAttempt{
		{Summary: "Add a replica.", Result: "It is still unsafe."},
	}}
	fix := &report.Fix{
		Summary: "Set the port.", Directory: "../base", Commands: []string{"kubectl scale it"},
		Patch: "--- a/x\n+++ b/x\n@@ -1,1 +1,1 @@\n-port: 1\r\n+port: 2\r\n",
	}
	for fix, wanted := range map[*report.Fix][]string{
		fix: {"Set the port.", "kubectl scale it", "git -C ../base apply --ignore-whitespace", "-port: 1"},
		nil: {"No fix was proven", "Add a replica.", "It is still unsafe."},
	} {
		result := Rehearsal(report.Report{Verdict: report.Unsafe, ProvenFix: fix, FixSearch: search})
		for _, format := range []Format{Text, Markdown, HTML, JUnit} {
			got := written(t, result, format)
			for _, want := range wanted {
				if !strings.Contains(got, want) {
					t.Errorf("%s lacks %q:\n%s", format, want, got)
				}
			}
		}
	}
}

func TestAPatchCanBeCopiedFromANarrowTerminal(t *testing.T) {
	patch := "--- a/x\n+++ b/x\n@@ -1,1 +1,1 @@\n-a\n+\t" + strings.Repeat("long ", 30) + "\n"
	r := report.Report{Verdict: report.Unsafe, ProvenFix: &report.Fix{Patch: patch}, FixSearch: &report.FixSearch{}}
	var out strings.Builder
	err := Rehearsal(r).Write(&out, Text, Terminal{Width: 40})
	if err != nil || !strings.Contains(out.String(), patch) {
		t.Errorf("got %v:\n%s", err, &out)
	}
}
