package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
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

// minute is how a moment is written.
const minute = "2006-01-02 15:04 MST"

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

// WriteText writes the verdict, the findings, what changed, and what was assumed or not seen.
func WriteText(w io.Writer, r Report, t Terminal) error {
	p := &page{Terminal: t}
	p.report(r)
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *page) report(r Report) {
	p.verdict(r)
	if p.runs = r.Runs.Total(); p.runs > 0 {
		p.item("", r.Runs.String())
	}
	p.findings(r.Findings)
	p.changes("Changed", r.Changes)
	p.workloads(r.Workloads)
	p.caveats(r)
}

func (p *page) caveats(r Report) {
	p.blindSpots(r.BlindSpots)
	p.notes(PreexistingTitle, Mapped(r.Preexisting, Finding.Line))
	p.notes("Assumed", Mapped(r.Assumptions, Assumption.String))
}

// PreexistingTitle heads the problems from before.
const PreexistingTitle = "Already there, whatever the change"

// Line is a finding in short.
func (f Finding) Line() string {
	if f.Mended {
		return fmt.Sprintf("%s %s: the change mends this.", f.Code, f.Object)
	}
	return fmt.Sprintf("%s %s: %s", f.Code, f.Object, f.Summary)
}

func (a Assumption) String() string { return a.Summary + ": " + Some(a.Subjects, maxSubjects) }

func (b BlindSpot) String() string {
	return strings.TrimSpace(strings.TrimPrefix(b.Object.String()+": ", ": ") + b.Summary + " " + b.Cause)
}

type page struct {
	strings.Builder
	Terminal
	// timeless is set for a diagnosis, which has no timeline and is all findings.
	timeless bool
	// runs is how many there were, if a rehearsal was repeated.
	runs int
}

func (p *page) styled(style lipgloss.Style, text string) string {
	if !p.Colour {
		return text
	}
	return style.Render(text)
}

// item writes text after label, with its further lines hanging below the first.
// All that comes from a cluster or a manifest goes through here.
func (p *page) item(label, text string) {
	indent := lipgloss.Width(label)
	if text = Printable(text); p.Width > indent+20 {
		text = lipgloss.Wrap(text, p.Width-indent, "")
	}
	fmt.Fprintln(p, label+strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", indent)))
}

// field is an item that is left out if it has no text.
func (p *page) field(label, text string) {
	if text != "" {
		p.item(p.styled(faint, label), text)
	}
}

func (p *page) heading(text string) { fmt.Fprintf(p, "\n%s\n", p.styled(bold, text)) }

func (p *page) more(indent string, total, shown int) {
	if total > shown {
		fmt.Fprintln(p, indent+p.styled(faint, fmt.Sprintf("and %d more in --report json", total-shown)))
	}
}

var verdictStyle = map[Verdict]lipgloss.Style{Safe: green, Unsafe: red, Unknown: yellow}

func (p *page) verdict(r Report) {
	p.item(p.styled(verdictStyle[r.Verdict], strings.ToUpper(string(r.Verdict)))+"  ", r.Command)
	p.item("", r.Summary())
}

// Summary says what was played.
func (r Report) Summary() string { return fmt.Sprintf("Played %s against %s.", r.Played, r.Source) }

func (s Source) String() string {
	size := fmt.Sprintf("%s, %s", Count(s.Nodes, "node"), Count(s.Pods, "pod"))
	if s.PlayedOn != "" {
		size = "played as " + s.PlayedOn + ", " + size
	}
	size = strings.TrimPrefix(s.Version+", "+size, ", ")
	switch {
	case s.Server == "":
		return fmt.Sprintf("%s (%s)", s.Name, size)
	case s.Name == cmp.Or(s.Context, s.Server):
		return fmt.Sprintf("%s (%s)", Place(s.Context, s.Server), size)
	}
	return fmt.Sprintf("%s, a snapshot of %s from %s (%s)", s.Name, Place(s.Context, s.Server), s.Taken.UTC().Format(minute), size)
}

// Place names a cluster by its kubeconfig context, if it has one, and its server.
func Place(context, server string) string {
	if context == "" {
		return server
	}
	return fmt.Sprintf("context %s at %s", context, server)
}

// Health is the word for a diagnosis's verdict.
func (v Verdict) Health() string {
	if v == Safe {
		return "healthy"
	}
	return "problems"
}

// WriteDiagnosis writes a report of what is wrong now, in which nothing was changed or played.
func WriteDiagnosis(w io.Writer, r Report, t Terminal) error {
	p := &page{Terminal: t, timeless: true}
	p.item(p.styled(verdictStyle[r.Verdict], strings.ToUpper(r.Verdict.Health()))+"  ", r.Command)
	p.item("", fmt.Sprintf("Looked at %s.", r.Source))
	p.findings(r.Findings)
	p.blindSpots(r.BlindSpots)
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *page) blindSpots(spots []BlindSpot) { p.notes("Not seen", Mapped(spots, BlindSpot.String)) }

// Mark is the word that goes before its code.
func (f Finding) Mark() string {
	if f.Allowed {
		return "allowed"
	}
	return Printable(string(f.Severity))
}

func (p *page) findings(findings []Finding) {
	shown := maxFindings
	if p.timeless {
		shown = maxProblems
	}
	for i, f := range First(findings, shown) {
		style := red
		if f.Allowed {
			style = faint
		} else if f.Severity == Warning {
			style = yellow
		}
		fmt.Fprintln(p)
		title := f.Object.String()
		if !p.timeless {
			title += ", at " + f.At.String()
		}
		if p.runs > 0 {
			title += fmt.Sprintf(", in %d of %d runs", f.Runs, p.runs)
		}
		p.item(p.styled(style, f.Mark()+" "+string(f.Code))+"  ", title)
		p.item("  ", f.Summary)
		p.field("  in     ", f.Location.String())
		p.field("  reason ", f.Because)
		if same := slices.IndexFunc(findings[:i], func(other Finding) bool { return other.Cause == f.Cause }); same >= 0 {
			p.item(p.styled(faint, "  cause  "), fmt.Sprintf("As for %s above.", findings[same].Code))
			continue
		}
		p.item(p.styled(faint, "  cause  "), f.Cause)
		for _, evidence := range First(f.Evidence, maxEvidence) {
			p.item(p.styled(faint, "  seen   "), evidence)
		}
		p.more("         ", len(f.Evidence), maxEvidence)
		p.item(p.styled(faint, "  fix    "), f.Fix)
	}
	p.more("", len(findings), shown)
}

func (p *page) changes(title string, all []Change) {
	p.heading(title)
	if len(all) == 0 {
		p.item("  ", "Nothing.")
	}
	for _, action := range []Action{Created, Updated, Deleted, Evicted} {
		changes := slices.DeleteFunc(slices.Clone(all), func(c Change) bool { return c.Action != action })
		if len(changes) == 0 {
			continue
		}
		p.item(fmt.Sprintf("  %s ", action), Some(Mapped(changes, Change.String), maxSubjects))
	}
}

func (c Change) String() string {
	if len(c.Fields) == 0 {
		return c.Object.String()
	}
	return fmt.Sprintf("%s (%s)", c.Object, Some(c.Fields, 2))
}

func (p *page) workloads(rows []Workload) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprint(p, "\n", Columns("  ", WorkloadRows(First(rows, maxRows))))
	p.more("  ", len(rows), maxRows)
}

// WorkloadRows is their table, with its header.
func WorkloadRows(workloads []Workload) [][]string {
	rows := [][]string{{"READY", "BEFORE", "LOWEST", "AFTER"}}
	for _, w := range workloads {
		rows = append(rows, []string{w.Object.String(), fmt.Sprint(w.ReadyBefore), fmt.Sprint(w.ReadyLowest), fmt.Sprintf("%d of %d", w.ReadyAfter, w.Desired)})
	}
	return rows
}

func (p *page) notes(title string, notes []string) {
	if len(notes) == 0 {
		return
	}
	p.heading(title)
	for _, note := range First(notes, maxNotes) {
		p.item("  - ", note)
	}
	p.more("  ", len(notes), maxNotes)
}
