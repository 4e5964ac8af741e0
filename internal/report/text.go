package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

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
	p.notes("Already there, whatever the change", mapped(r.Preexisting, func(f Finding) string {
		if f.Mended {
			return fmt.Sprintf("%s %s: the change mends this.", f.Code, f.Object)
		}
		return fmt.Sprintf("%s %s: %s", f.Code, f.Object, f.Summary)
	}))
	p.notes("Assumed", mapped(r.Assumptions, func(a Assumption) string { return a.Summary + ": " + Some(a.Subjects, maxSubjects) }))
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

func (p *page) heading(text string) { fmt.Fprintf(p, "\n%s\n", p.styled(bold, text)) }

func (p *page) more(indent string, total, shown int) {
	if total > shown {
		fmt.Fprintln(p, indent+p.styled(faint, fmt.Sprintf("and %d more in --report json", total-shown)))
	}
}

var verdictStyle = map[Verdict]lipgloss.Style{Safe: green, Unsafe: red, Unknown: yellow}

func (p *page) verdict(r Report) {
	p.item(p.styled(verdictStyle[r.Verdict], strings.ToUpper(string(r.Verdict)))+"  ", r.Command)
	p.item("", fmt.Sprintf("Played %s against %s.", r.Played, r.Source))
}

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

// WriteDiagnosis writes a report of what is wrong now, in which nothing was changed or played.
func WriteDiagnosis(w io.Writer, r Report, t Terminal) error {
	p := &page{Terminal: t, timeless: true}
	word := "HEALTHY"
	if r.Verdict != Safe {
		word = "PROBLEMS"
	}
	p.item(p.styled(verdictStyle[r.Verdict], word)+"  ", r.Command)
	p.item("", fmt.Sprintf("Looked at %s.", r.Source))
	p.findings(r.Findings)
	p.blindSpots(r.BlindSpots)
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *page) blindSpots(spots []BlindSpot) {
	p.notes("Not seen", mapped(spots, func(b BlindSpot) string {
		return strings.TrimSpace(strings.TrimPrefix(b.Object.String()+": ", ": ") + b.Summary + " " + b.Cause)
	}))
}

func (f Finding) mark() string {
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
	for i, f := range first(findings, shown) {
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
		p.item(p.styled(style, f.mark()+" "+string(f.Code))+"  ", title)
		p.item("  ", f.Summary)
		if same := slices.IndexFunc(findings[:i], func(other Finding) bool { return other.Cause == f.Cause }); same >= 0 {
			p.item(p.styled(faint, "  cause  "), fmt.Sprintf("As for %s above.", findings[same].Code))
			continue
		}
		p.item(p.styled(faint, "  cause  "), f.Cause)
		for _, evidence := range first(f.Evidence, maxEvidence) {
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
		p.item(fmt.Sprintf("  %s ", action), Some(mapped(changes, func(c Change) string {
			if len(c.Fields) == 0 {
				return c.Object.String()
			}
			return fmt.Sprintf("%s (%s)", c.Object, Some(c.Fields, 2))
		}), maxSubjects))
	}
}

func (p *page) workloads(rows []Workload) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintln(p)
	table := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  READY\tBEFORE\tLOWEST\tAFTER")
	for _, w := range first(rows, maxRows) {
		fmt.Fprintf(table, "  %s\t%d\t%d\t%d of %d\n", Printable(w.Object.String()), w.ReadyBefore, w.ReadyLowest, w.ReadyAfter, w.Desired)
	}
	_ = table.Flush() // a page never fails
	p.more("  ", len(rows), maxRows)
}

func (p *page) notes(title string, notes []string) {
	if len(notes) == 0 {
		return
	}
	p.heading(title)
	for _, note := range first(notes, maxNotes) {
		p.item("  - ", note)
	}
	p.more("  ", len(notes), maxNotes)
}

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }

func mapped[T any](list []T, describe func(T) string) []string {
	out := make([]string, len(list))
	for i, item := range list {
		out[i] = describe(item)
	}
	return out
}
