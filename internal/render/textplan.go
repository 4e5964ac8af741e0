package render

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// These limits say how much of a plan is shown without --diff.
const (
	maxDiffLines  = 60
	maxDependents = 40
	maxFields     = 8
	maxNames      = 6
)

const briefDiffNote = "This is the plan in short. " +
	"--diff shows all of it, and so does kubedry history with the change's ID."

// verbs has the word for an action that is still to come.
var verbs = map[report.Action]string{
	report.Created: "create",
	report.Updated: "update",
	report.Deleted: "delete",
	report.Evicted: "evict",
}

// wholeDiff writes every line of a plan.
func (p *screen) wholeDiff(diffs []report.Difference) {
	p.differences(diffs, func(d report.Difference) int { return len(d.GoesWith) })
}

// briefDiff writes a plan that fits a screen or two. It names every object that is updated or deleted, and every
// PersistentVolumeClaim that goes with one. Updates keep their diff while there is room. Objects that are created
// or evicted are listed by kind.
func (p *screen) briefDiff(diffs []report.Difference) {
	if lineCount(diffs...) <= maxDiffLines {
		p.differences(diffs, briefDependents)
		return
	}
	var listed, grouped []report.Difference
	room := maxDiffLines
	for _, d := range diffs {
		switch {
		case d.Action == report.Created, d.Action == report.Evicted:
			grouped = append(grouped, d)
			continue
		case lineCount(d) > room:
			d.Text = ""
		default:
			room -= lineCount(d)
		}
		listed = append(listed, d)
	}
	p.byKind(grouped)
	p.differences(listed, briefDependents)
	fmt.Fprintf(p, "\n%s\n", p.styled(faint, briefDiffNote))
}

// briefDependents returns how many of the objects that go with a write are named in a brief plan.
// PersistentVolumeClaims come first in that list, and none of them is left out.
func briefDependents(d report.Difference) int {
	claims := kube.Filter(d.GoesWith, func(o kube.Ref) bool { return o.Is(kube.KindPersistentVolumeClaim) })
	return max(maxDependents, len(claims))
}

func lineCount(diffs ...report.Difference) int {
	lines := 0
	for _, d := range diffs {
		lines += 1 + strings.Count(d.Text, "\n")
	}
	return lines
}

// byKind writes a line for each action and kind, in the order in which they first occur.
func (p *screen) byKind(diffs []report.Difference) {
	type group struct {
		action report.Action
		kind   kube.Kind
	}
	var groups []group
	names := map[group][]string{}
	for _, d := range diffs {
		g := group{d.Action, d.Object.GroupKind()}
		if names[g] == nil {
			groups = append(groups, g)
		}
		names[g] = append(names[g], d.Object.Path())
	}
	if len(groups) > 0 {
		fmt.Fprintln(p)
	}
	for _, g := range groups {
		p.item(p.styled(bold, verbs[g.action])+" ", g.kind.String()+" "+textfmt.Some(names[g], maxNames))
	}
}

// differences writes each object with its diff. shownDependents limits the list of what goes with an object.
func (p *screen) differences(diffs []report.Difference, shownDependents func(report.Difference) int) {
	for i, d := range diffs {
		if i == 0 || d.Text != "" || diffs[i-1].Text != "" {
			fmt.Fprintln(p)
		}
		title := d.Object.String()
		switch {
		case d.Action == report.Deleted:
			title += ", UID " + d.UID
		case d.Text == "" && len(d.Fields) > 0:
			title += ", at " + textfmt.Some(d.Fields, maxFields)
		}
		p.item(p.styled(bold, verbs[d.Action])+" ", title)
		p.diffText(d.Text)
		if len(d.GoesWith) > 0 {
			dependents := textfmt.Each(d.GoesWith, kube.Ref.String)
			p.item(p.styled(yellow, "  with it go "), textfmt.Some(dependents, shownDependents(d)))
		}
		for _, takeover := range d.TakesOver {
			p.item(p.styled(yellow, "  takes "), takeover)
		}
	}
}

// diffStyles has the style for the first character of a line of a unified diff.
var diffStyles = map[string]lipgloss.Style{"+": green, "-": red, "@": faint}

func (p *screen) diffText(text string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(textfmt.Printable(line), "\n")
		if style, ok := diffStyles[line[:min(1, len(line))]]; ok {
			line = p.styled(style.Bold(false), line)
		}
		fmt.Fprintln(p, "  "+line)
	}
}
