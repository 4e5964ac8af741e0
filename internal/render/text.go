package render

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"charm.land/lipgloss/v2"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// These limits keep a text report to about a screen. The JSON report has the rest.
const (
	maxFindings = 6
	maxProblems = 30
	maxRows     = 15
	maxNotes    = 5
	maxSubjects = 3
)

var roomOnAScreen = detailLimits{evidence: 3, victims: 4, hosts: 5}

// preexistingTitle heads the problems that the cluster had before the change.
const preexistingTitle = "Already there, whatever the change"

// actions has the order in which changes are shown.
var actions = []report.Action{report.Created, report.Updated, report.Deleted, report.Evicted}

var verdictStyles = map[report.Verdict]lipgloss.Style{report.Safe: green, report.Unsafe: red, report.Unknown: yellow}

// writeText writes the verdict, the findings, what changed, and what was assumed or not seen.
func writeText(w io.Writer, r report.Report, t Terminal) error {
	p := &screen{Terminal: t}
	p.rehearsal(r)
	return p.writeTo(w)
}

// writeDiagnosis writes a report of what is wrong now, in which nothing was changed or played.
func writeDiagnosis(w io.Writer, r report.Report, t Terminal) error {
	p := &screen{Terminal: t, diagnosis: true}
	p.banner(verdictStyles[r.Verdict], healthLabel(r.Verdict), r.Command)
	p.item("", diagnosisSummary(r))
	p.findings(r.Findings)
	p.blindSpots(r.BlindSpots)
	return p.writeTo(w)
}

func (p *screen) rehearsal(r report.Report) {
	p.banner(verdictStyles[r.Verdict], string(r.Verdict), r.Command)
	p.item("", rehearsalSummary(r))
	p.runs = r.Runs.Total()
	if p.runs > 0 {
		p.item("", runsSummary(r.Runs))
	}
	p.findings(r.Findings)
	p.fix(fixViewOf(r))
	p.changes("Changed", withoutOperators(r))
	p.workloads(r.Workloads)
	p.list(operatorsTitle, operatorLines(r))
	p.caveats(r)
}

// caveats writes what the twin could not see, what was wrong before the change, and what the twin assumed.
func (p *screen) caveats(r report.Report) {
	p.blindSpots(r.BlindSpots)
	p.shortList(preexistingTitle, textfmt.Each(r.Preexisting, findingLine))
	p.shortList("Assumed", textfmt.Each(r.Assumptions, assumptionLine))
}

// blindSpots has more room for the decisive ones, which come first.
func (p *screen) blindSpots(spots []report.BlindSpot) {
	decisive := kube.Filter(spots, func(b report.BlindSpot) bool { return b.Decisive })
	shown := max(maxNotes, min(len(decisive), maxRows))
	p.list("Not seen", textfmt.Each(firstN(spots, shown), blindSpotItem))
	p.more("  ", len(spots), shown)
}

func (p *screen) findings(findings []report.Finding) {
	shown := maxFindings
	if p.diagnosis {
		shown = maxProblems
	}
	for i, f := range firstN(findings, shown) {
		p.finding(f, findings[:i])
	}
	p.more("", len(findings), shown)
}

// finding writes one finding. If an earlier one has the same cause, it refers to that for the cause and the fix.
func (p *screen) finding(f report.Finding, earlier []report.Finding) {
	title := f.Object.String()
	if !p.diagnosis {
		title += ", at " + f.At.String()
	}
	if p.runs > 0 {
		title += fmt.Sprintf(", in %d of %d runs", f.Runs, p.runs)
	}
	fmt.Fprintln(p)
	p.item(p.styled(findingStyle(f), severityLabel(f)+" "+string(f.Code))+"  ", title)
	p.item("  ", f.Summary)

	shown := f
	for _, other := range slices.Backward(earlier) {
		if f.Cause != "" && other.Cause == f.Cause {
			shown.Victims = without(shown.Victims, other.Victims)
			shown.Cause, shown.Evidence, shown.Fix = fmt.Sprintf("As for %s above.", other.Code), nil, ""
		}
	}
	previous := ""
	for _, d := range details(shown, roomOnAScreen) {
		label := d.Label
		if label == previous && label != "seen" { // victims make one list, and each piece of evidence stands alone
			label = ""
		}
		previous = d.Label
		p.item(p.styled(faint, fmt.Sprintf("  %-7s", label)), d.Text)
	}
}

func findingStyle(f report.Finding) lipgloss.Style {
	switch {
	case f.Allowed:
		return faint
	case f.Severity == report.Warning:
		return yellow
	default:
		return red
	}
}

// changes writes a line for each action, with the first objects that it was done to.
func (p *screen) changes(title string, all []report.Change) {
	p.heading(title)
	if len(all) == 0 {
		p.item("  ", "Nothing.")
	}
	for _, action := range actions {
		changes := kube.Filter(all, func(c report.Change) bool { return c.Action == action })
		if len(changes) > 0 {
			p.item(fmt.Sprintf("  %s ", action), textfmt.Some(textfmt.Each(changes, changeLine), maxSubjects))
		}
	}
}

func (p *screen) workloads(workloads []report.Workload) {
	if len(workloads) == 0 {
		return
	}
	p.table("  ", workloadRows(firstN(workloads, maxRows)))
	p.more("  ", len(workloads), maxRows)
}

// workloadRows returns the table of how many pods each workload had ready. Its first row is the header.
func workloadRows(workloads []report.Workload) [][]string {
	rows := [][]string{{"READY", "BEFORE", "LOWEST", "AFTER"}}
	for _, w := range workloads {
		before := strconv.Itoa(w.ReadyBefore)
		lowest := strconv.Itoa(w.ReadyLowest)
		after := fmt.Sprintf("%d of %d", w.ReadyAfter, w.Desired)
		rows = append(rows, []string{w.Object.String(), before, lowest, after})
	}
	return rows
}
