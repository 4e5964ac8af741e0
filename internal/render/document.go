package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// document is any result, in the one shape that the formats for reading start from.
type document struct {
	// Label says how it ended, and Verdict how good that is.
	Label   string
	Verdict report.Verdict
	Title   string
	Summary string
	// Table has a header, if it has anything.
	Table    [][]string
	Lists    []list
	Diff     []report.Difference
	Sections []section
}

// section is one stretch of cluster time. Only the sole one of a document has no title.
type section struct {
	Title   string
	Verdict report.Verdict
	Played  report.Duration
	// NoTimeline is set if nothing was played.
	NoTimeline bool
	Findings   []report.Finding
	BlindSpots []report.BlindSpot
	Runs       int
	Workloads  []report.Workload
	Chart      report.Chart
	Timeline   []report.Moment
	Lists      []list
}

type list struct {
	Title string
	Items []string
}

// nonEmpty leaves out the lists that have no items.
func nonEmpty(lists ...list) []list {
	return slices.DeleteFunc(lists, func(l list) bool { return len(l.Items) == 0 })
}

func sectionOf(title string, r report.Report) section {
	return section{
		Title: title, Verdict: r.Verdict, Played: r.Played, Findings: r.Findings, BlindSpots: r.BlindSpots, Runs: r.Runs.Total(),
		Workloads: r.Workloads, Chart: r.Chart, Timeline: r.Timeline,
		Lists: nonEmpty(
			list{"Not seen", textfmt.Each(r.BlindSpots, blindSpotLine)},
			list{preexistingTitle, textfmt.Each(r.Preexisting, findingLine)},
			list{"Assumed", textfmt.Each(r.Assumptions, assumptionLine)},
		),
	}
}

// fails reports whether a finding is among those that made the section unsafe. Warnings are, if it is so with no error.
func (s section) fails(f report.Finding) bool {
	return s.Verdict == report.Unsafe && !f.Allowed && (f.Severity == report.Error || !slices.ContainsFunc(s.Findings, isDecisiveError))
}

func isDecisiveError(f report.Finding) bool { return f.Severity == report.Error && !f.Allowed }

// when is the rest of a finding's heading.
func (s section) when(f report.Finding) string {
	var parts []string
	if !s.NoTimeline {
		parts = append(parts, "at "+f.At.String())
	}
	if s.Runs > 0 {
		parts = append(parts, fmt.Sprintf("in %d of %d runs", f.Runs, s.Runs))
	}
	return strings.Join(parts, ", ")
}

func rehearsalDocument(r report.Report) document {
	d := document{Label: string(r.Verdict), Verdict: r.Verdict, Title: r.Command, Summary: rehearsalSummary(r), Diff: r.Diff, Sections: []section{sectionOf("", r)}}
	if r.Runs.Total() > 0 {
		d.Summary += " " + runsSummary(r.Runs)
	}
	for _, c := range r.Changes[min(len(r.Diff), len(r.Changes)):] { // those past the API
		d.Diff = append(slices.Clip(d.Diff), report.Difference{Change: c})
	}
	return d
}

func sweepDocument(s report.Sweep) document {
	d := document{Label: string(s.Verdict), Verdict: s.Verdict, Title: sweepTitle(s), Summary: sweepSummary(s)}
	d.Lists = nonEmpty(list{untriedTitle, s.Untried()})
	if len(s.Turns) > 0 {
		d.Table = turnRows(s)
	} else if rows, _ := trialRows(s); len(rows) > 1 {
		d.Table = rows
	}
	for _, t := range s.Trials {
		r := t.Report
		if r == nil {
			r = &report.Report{Verdict: t.Verdict(), BlindSpots: []report.BlindSpot{{Summary: "It was not played.", Cause: t.Error, Decisive: true}}}
		}
		d.Sections = append(d.Sections, sectionOf(t.Target, *r))
	}
	slices.SortStableFunc(d.Sections, func(a, b section) int { return b.Verdict.Badness() - a.Verdict.Badness() })
	return d
}

var stateVerdicts = map[report.State]report.Verdict{
	report.Shipped: report.Safe, report.Undone: report.Safe, report.Running: report.Unknown, report.Unsettled: report.Unknown,
}

func shipmentDocument(s report.Shipment) document {
	d := document{
		Label: StateLabel(s.State), Verdict: report.Unsafe, Title: s.Command, Summary: strings.TrimSpace(s.Reason + " " + s.Advice), Diff: s.Diff,
		Table: [][]string{
			{"CHANGE", "STARTED", "CLUSTER", "USER"},
			{s.ID, s.Started.UTC().Format(time.DateTime + " MST"), textfmt.Place(s.Where.Context, s.Where.Server), s.Who.User},
		},
		Lists: nonEmpty(
			list{"Not as rehearsed", s.Surprises},
			list{"Rolled back", textfmt.Each(s.RolledBack, func(c report.Change) string { return string(c.Action) + " " + changeLine(c) })},
			list{"What cannot come back", s.Losses},
			list{"Note", slices.Concat(s.Where.Skew, s.Notes)},
		),
	}
	if verdict, ok := stateVerdicts[s.State]; ok {
		d.Verdict = verdict
	}
	if o := s.Outcome; o != nil {
		happened := section{
			Title: "What happened", Verdict: d.Verdict, Played: o.Watched, Findings: o.Findings, Workloads: o.Workloads, Chart: o.Chart, Timeline: o.Timeline,
			Lists: nonEmpty(list{unrelatedTitle, textfmt.Each(o.Unrelated, findingLine)}),
		}
		if !slices.ContainsFunc(o.Findings, isDecisiveError) && d.Verdict == report.Unsafe {
			happened.Verdict = report.Unknown // it ended badly for another reason
		}
		d.Sections = append(d.Sections, happened)
	}
	if s.Prediction != nil {
		d.Sections = append(d.Sections, sectionOf("Rehearsed", *s.Prediction))
	}
	return d
}

// details has a finding's labelled texts, other than its summary.
func details(f report.Finding) (rows [][2]string) {
	rows = [][2]string{{"in", f.Location.String()}, {"reason", f.Because}, {"cause", f.Cause}}
	for _, evidence := range f.Evidence {
		rows = append(rows, [2]string{"seen", evidence})
	}
	return slices.DeleteFunc(append(rows, [2]string{"fix", f.Fix}), func(row [2]string) bool { return row[1] == "" })
}

// sideEffects has what else goes with a difference.
func sideEffects(d report.Difference) (notes []string) {
	if len(d.GoesWith) > 0 {
		notes = append(notes, "With it go "+strings.Join(textfmt.Each(d.GoesWith, kube.Ref.String), ", "))
	}
	for _, takeover := range d.TakesOver {
		notes = append(notes, "It takes "+takeover)
	}
	return notes
}
