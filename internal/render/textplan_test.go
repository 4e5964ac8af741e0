package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func TestBriefPlanFitsTwoScreensAndHidesNoLoss(t *testing.T) {
	object := func(kind string, i int) kube.Ref { return kube.Ref{Kind: kind, Name: fmt.Sprint("n", i)} }
	difference := func(action report.Action, o kube.Ref, lines int) report.Difference {
		change := report.Change{Object: o, Action: action, Fields: []string{"spec.versions"}}
		return report.Difference{Change: change, Text: strings.Repeat("+"+o.Kind+"\n", lines)}
	}
	var s report.Shipment
	deletion := difference(report.Deleted, object("Namespace", 0), 0)
	for i := range 50 {
		s.Diff = append(s.Diff, difference(report.Created, object("ConfigMap", i), 100))
		deletion.GoesWith = append(deletion.GoesWith, object("PersistentVolumeClaim", i))
	}
	big := difference(report.Updated, object("Big", 0), 500)
	small := difference(report.Updated, object("Small", 0), 8)
	s.Diff = append(s.Diff, big, small, deletion)

	text := func(part Part) string {
		var out strings.Builder
		if err := Shipment(s, part).Write(&out, Text, Terminal{}); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	brief := text(BriefDiffPart)
	for _, want := range []string{
		"create ConfigMap n0, n1", "and 44 more", "update Big n0, at spec.versions", "+Small",
		"PersistentVolumeClaim n49", "--diff",
	} {
		if !strings.Contains(brief, want) {
			t.Errorf("the plan lacks %q:\n%s", want, brief)
		}
	}
	if lines := strings.Count(brief, "\n"); lines > 30 {
		t.Errorf("the plan has %d lines", lines)
	}
	if lines := strings.Count(text(DiffPart), "+ConfigMap"); lines != 5000 {
		t.Errorf("the whole diff has %d of 5000 new lines", lines)
	}
}
