package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// How much of each list fits a screen. The JSON report has the rest.
const (
	maxFindings = 6
	maxProblems = 30
	maxEvidence = 3
	maxRows     = 15
	maxNotes    = 5
	maxSubjects = 3
)

// Terminal describes where a text report goes.
type Terminal struct {
	// Width is where lines are wrapped. Zero leaves them whole, for files and pipes.
	Width  int
	Colour bool
}

var (
	bold   = lipgloss.NewStyle().Bold(true)
	faint  = lipgloss.NewStyle().Faint(true)
	red    = bold.Foreground(lipgloss.Red)
	yellow = bold.Foreground(lipgloss.Yellow)
	green  = bold.Foreground(lipgloss.Green)
)

// writeText writes the verdict, the findings, what changed, and what was assumed or not seen.
func writeText(w io.Writer, r report.Report, t Terminal) error {
	p := &screen{Terminal: t}
	p.rehearsal(r)
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *screen) rehearsal(r report.Report) {
	p.verdict(r)
	if p.runs = r.Runs.Total(); p.runs > 0 {
		p.item("", runsSummary(r.Runs))
	}
	p.findings(r.Findings)
	p.changes("Changed", r.Changes)
	p.workloads(r.Workloads)
	p.caveats(r)
}

func (p *screen) caveats(r report.Report) {
	p.blindSpots(r.BlindSpots)
	p.notes(preexistingTitle, textfmt.Each(r.Preexisting, findingLine))
	p.notes("Assumed", textfmt.Each(r.Assumptions, assumptionLine))
}

// preexistingTitle heads the problems from before.
const preexistingTitle = "Already there, whatever the change"

// screen is a text that is being laid out.
type screen struct {
	strings.Builder
	Terminal
	// diagnosis is set for a diagnosis, which has no timeline and is all findings.
	diagnosis bool
	// runs is how many there were, if a rehearsal was repeated.
	runs int
}

func (p *screen) styled(style lipgloss.Style, text string) string {
	if !p.Colour {
		return text
	}
	return style.Render(text)
}

// item writes text after label, with its further lines hanging below the first.
// All that comes from a cluster or a manifest goes through here.
func (p *screen) item(label, text string) {
	indent := lipgloss.Width(label)
	if text = textfmt.Printable(text); p.Width > indent+20 {
		text = lipgloss.Wrap(text, p.Width-indent, "")
	}
	fmt.Fprintln(p, label+strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", indent)))
}

// field is an item that is left out if it has no text.
func (p *screen) field(label, text string) {
	if text != "" {
		p.item(p.styled(faint, label), text)
	}
}

func (p *screen) heading(text string) { fmt.Fprintf(p, "\n%s\n", p.styled(bold, text)) }

func (p *screen) more(indent string, total, shown int) {
	if total > shown {
		fmt.Fprintln(p, indent+p.styled(faint, fmt.Sprintf("and %d more in --report json", total-shown)))
	}
}

var verdictStyle = map[report.Verdict]lipgloss.Style{report.Safe: green, report.Unsafe: red, report.Unknown: yellow}

func (p *screen) verdict(r report.Report) {
	p.item(p.styled(verdictStyle[r.Verdict], strings.ToUpper(string(r.Verdict)))+"  ", r.Command)
	p.item("", rehearsalSummary(r))
}

// writeDiagnosis writes a report of what is wrong now, in which nothing was changed or played.
func writeDiagnosis(w io.Writer, r report.Report, t Terminal) error {
	p := &screen{Terminal: t, diagnosis: true}
	p.item(p.styled(verdictStyle[r.Verdict], strings.ToUpper(healthLabel(r.Verdict)))+"  ", r.Command)
	p.item("", diagnosisSummary(r))
	p.findings(r.Findings)
	p.blindSpots(r.BlindSpots)
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *screen) blindSpots(spots []report.BlindSpot) {
	p.notes("Not seen", textfmt.Each(spots, blindSpotLine))
}

func (p *screen) findings(findings []report.Finding) {
	shown := maxFindings
	if p.diagnosis {
		shown = maxProblems
	}
	for i, f := range firstN(findings, shown) {
		style := red
		if f.Allowed {
			style = faint
		} else if f.Severity == report.Warning {
			style = yellow
		}
		fmt.Fprintln(p)
		title := f.Object.String()
		if !p.diagnosis {
			title += ", at " + f.At.String()
		}
		if p.runs > 0 {
			title += fmt.Sprintf(", in %d of %d runs", f.Runs, p.runs)
		}
		p.item(p.styled(style, severityLabel(f)+" "+string(f.Code))+"  ", title)
		p.item("  ", f.Summary)
		p.field("  in     ", f.Location.String())
		p.field("  reason ", f.Because)
		if same := slices.IndexFunc(findings[:i], func(other report.Finding) bool { return other.Cause == f.Cause }); same >= 0 {
			p.item(p.styled(faint, "  cause  "), fmt.Sprintf("As for %s above.", findings[same].Code))
			continue
		}
		p.item(p.styled(faint, "  cause  "), f.Cause)
		for _, evidence := range firstN(f.Evidence, maxEvidence) {
			p.item(p.styled(faint, "  seen   "), evidence)
		}
		p.more("         ", len(f.Evidence), maxEvidence)
		p.item(p.styled(faint, "  fix    "), f.Fix)
	}
	p.more("", len(findings), shown)
}

func (p *screen) changes(title string, all []report.Change) {
	p.heading(title)
	if len(all) == 0 {
		p.item("  ", "Nothing.")
	}
	for _, action := range []report.Action{report.Created, report.Updated, report.Deleted, report.Evicted} {
		changes := slices.DeleteFunc(slices.Clone(all), func(c report.Change) bool { return c.Action != action })
		if len(changes) == 0 {
			continue
		}
		p.item(fmt.Sprintf("  %s ", action), textfmt.Some(textfmt.Each(changes, changeLine), maxSubjects))
	}
}

func (p *screen) workloads(rows []report.Workload) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprint(p, "\n", textfmt.Columns("  ", workloadRows(firstN(rows, maxRows))))
	p.more("  ", len(rows), maxRows)
}

// workloadRows is their table, with its header.
func workloadRows(workloads []report.Workload) [][]string {
	rows := [][]string{{"READY", "BEFORE", "LOWEST", "AFTER"}}
	for _, w := range workloads {
		rows = append(rows, []string{w.Object.String(), fmt.Sprint(w.ReadyBefore), fmt.Sprint(w.ReadyLowest), fmt.Sprintf("%d of %d", w.ReadyAfter, w.Desired)})
	}
	return rows
}

func (p *screen) notes(title string, notes []string) {
	if len(notes) == 0 {
		return
	}
	p.heading(title)
	for _, note := range firstN(notes, maxNotes) {
		p.item("  - ", note)
	}
	p.more("  ", len(notes), maxNotes)
}

// firstN returns up to n items from the start of a list.
func firstN[T any](items []T, n int) []T { return items[:min(n, len(items))] }
