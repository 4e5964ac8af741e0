package render

import (
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// How much of a plan is shown unless all of it is asked for.
const (
	maxDiffLines  = 60
	maxDependents = 40
	maxFields     = 8
	maxNames      = 6
)

var verbs = map[report.Action]string{report.Created: "create", report.Updated: "update", report.Deleted: "delete", report.Evicted: "evict"}

// wholeDiff writes every line of a plan.
func (p *screen) wholeDiff(diffs []report.Difference) {
	p.differences(diffs, func(d report.Difference) int { return len(d.GoesWith) })
}

// briefDiff writes a plan that fits a screen or two. It names every object that is updated or deleted, and every claim.
// Updates keep their diff while there is room, and what is created or evicted is listed by kind.
func (p *screen) briefDiff(diffs []report.Difference) {
	shownDependents := func(d report.Difference) int {
		claims := slices.DeleteFunc(slices.Clone(d.GoesWith), func(o kube.Ref) bool { return !o.Is(kube.KindPersistentVolumeClaim) })
		return max(maxDependents, len(claims)) // claims come first
	}
	if lineCount(diffs...) <= maxDiffLines {
		p.differences(diffs, shownDependents)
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
	p.differences(listed, shownDependents)
	fmt.Fprintf(p, "\n%s\n", p.styled(faint, "This is the plan in short. --diff shows all of it, and so does kubedry history with the change's ID."))
}

func lineCount(diffs ...report.Difference) int {
	lines := 0
	for _, d := range diffs {
		lines += 1 + strings.Count(d.Text, "\n")
	}
	return lines
}

// byKind writes a line for each action and kind.
func (p *screen) byKind(diffs []report.Difference) {
	if len(diffs) > 0 {
		fmt.Fprintln(p)
	}
	for len(diffs) > 0 {
		first := diffs[0]
		var names []string
		diffs = slices.DeleteFunc(diffs, func(d report.Difference) bool {
			same := d.Action == first.Action && d.Object.GroupKind() == first.Object.GroupKind()
			if same {
				names = append(names, d.Object.Path())
			}
			return same
		})
		p.item(p.styled(bold, verbs[first.Action])+" ", first.Object.GroupKind().String()+" "+textfmt.Some(names, maxNames))
	}
}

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
			p.item(p.styled(yellow, "  with it go "), textfmt.Some(textfmt.Each(d.GoesWith, kube.Ref.String), shownDependents(d)))
		}
		for _, takeover := range d.TakesOver {
			p.item(p.styled(yellow, "  takes "), takeover)
		}
	}
}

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
