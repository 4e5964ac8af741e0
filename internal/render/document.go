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

// document is any result, in the one shape that HTML, Markdown and JUnit start from.
type document struct {
	// Label is the word for how the command ended, such as "unsafe" or "rolled back". Verdict says how good that is.
	Label   string
	Verdict report.Verdict
	Title   string
	Summary string
	// Table is empty, or has a header as its first row.
	Table    [][]string
	Lists    []list
	Diff     []report.Difference
	Sections []section
}

// section is one stretch of cluster time: a rehearsal, a trial of a sweep, or the watch after a real change.
type section struct {
	// Title is empty for the only section of a rehearsal or a diagnosis.
	Title   string
	Verdict report.Verdict
	Played  report.Duration
	// NoTimeline is set for a diagnosis, in which no time passes.
	NoTimeline bool
	Findings   []report.Finding
	BlindSpots []report.BlindSpot
	// Fix is nil unless a fix was searched for.
	Fix *fixView
	// Dependencies is the part of the dependency graph that the change affects.
	Dependencies []report.Dependency
	// Runs is the number of runs if the rehearsal was repeated, and otherwise zero.
	Runs      int
	Workloads []report.Workload
	Chart     report.Chart
	Timeline  []report.Moment
	Lists     []list
}

// list is lines of text under a heading.
type list struct {
	Title string
	Items []string
}

// nonEmpty returns the lists that have items.
func nonEmpty(lists ...list) []list {
	return slices.DeleteFunc(lists, func(l list) bool { return len(l.Items) == 0 })
}

func sectionOf(title string, r report.Report) section {
	return section{
		Title:        title,
		Verdict:      r.Verdict,
		Played:       r.Played,
		Findings:     r.Findings,
		BlindSpots:   r.BlindSpots,
		Fix:          fixViewOf(r),
		Dependencies: r.Dependencies,
		Runs:         r.Runs.Total(),
		Workloads:    r.Workloads,
		Chart:        r.Chart,
		Timeline:     r.Timeline,
		Lists: nonEmpty(
			list{operatorsTitle, operatorLines(r)},
			list{"Not seen", textfmt.Each(r.BlindSpots, blindSpotItem)},
			list{preexistingTitle, textfmt.Each(r.Preexisting, findingLine)},
			list{"Assumed", textfmt.Each(r.Assumptions, assumptionLine)},
		),
	}
}

// fails reports whether a finding is among those that made the section unsafe.
// A warning is among them only if the section is unsafe without any error, as it can be with --fail-on warning.
func (s section) fails(f report.Finding) bool {
	if s.Verdict != report.Unsafe || f.Allowed {
		return false
	}
	return f.Severity == report.Error || !slices.ContainsFunc(s.Findings, isDecisiveError)
}

func isDecisiveError(f report.Finding) bool { return f.Severity == report.Error && !f.Allowed }

// when says at what time a finding began and in how many runs, as far as the section has those.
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
	d := document{
		Label:    string(r.Verdict),
		Verdict:  r.Verdict,
		Title:    r.Command,
		Summary:  rehearsalSummary(r),
		Diff:     slices.Clone(r.Diff),
		Sections: []section{sectionOf("", r)},
	}
	if r.Runs.Total() > 0 {
		d.Summary += " " + runsSummary(r.Runs)
	}
	// The last changes may have no diff, because they were made to a node's files or power and not through the API.
	withDiff := min(len(r.Diff), len(r.Changes))
	for _, c := range r.Changes[withDiff:] {
		d.Diff = append(d.Diff, report.Difference{Change: c})
	}
	return d
}

// sweepDocument has a section for each trial, the worst first.
func sweepDocument(s report.Sweep) document {
	d := document{
		Label:   string(s.Verdict),
		Verdict: s.Verdict,
		Title:   sweepTitle(s),
		Summary: sweepSummary(s),
		Lists:   nonEmpty(list{untriedTitle, s.Untried()}),
	}
	if len(s.Turns) > 0 {
		d.Table = turnRows(s)
	} else if rows, _ := trialRows(s); len(rows) > 1 {
		d.Table = rows
	}
	for _, t := range s.Trials {
		d.Sections = append(d.Sections, trialSection(t))
	}
	slices.SortStableFunc(d.Sections, func(a, b section) int { return b.Verdict.Badness() - a.Verdict.Badness() })
	return d
}

func trialSection(t report.Trial) section {
	if t.Report != nil {
		return sectionOf(t.Target, *t.Report)
	}
	notPlayed := report.BlindSpot{Summary: "It was not played.", Cause: t.Error, Decisive: true}
	return section{
		Title:      t.Target,
		Verdict:    t.Verdict(),
		BlindSpots: []report.BlindSpot{notPlayed},
		Lists:      []list{{"Not seen", []string{blindSpotLine(notPlayed)}}}, // no flag accepts a twin's failure
	}
}

// stateVerdict says how good a state of a shipped change is.
func stateVerdict(state report.State) report.Verdict {
	switch state {
	case report.Shipped, report.Undone:
		return report.Safe
	case report.Running, report.Unsettled:
		return report.Unknown
	default:
		return report.Unsafe
	}
}

func shipmentDocument(s report.Shipment) document {
	started := s.Started.UTC().Format(time.DateTime + " MST")
	rolledBack := textfmt.Each(s.RolledBack, func(c report.Change) string {
		return string(c.Action) + " " + changeLine(c)
	})
	d := document{
		Label:   StateLabel(s.State),
		Verdict: stateVerdict(s.State),
		Title:   s.Command,
		Summary: strings.TrimSpace(s.Reason + " " + s.Advice),
		Diff:    s.Diff,
		Table: [][]string{
			{"CHANGE", "STARTED", "CLUSTER", "USER"},
			{s.ID, started, textfmt.Place(s.Where.Context, s.Where.Server), s.Who.User},
		},
		Lists: nonEmpty(
			list{"Not as rehearsed", s.Surprises},
			list{"Rolled back", rolledBack},
			list{"What cannot come back", s.Losses},
			list{"Note", slices.Concat(s.Where.Skew, s.Notes)},
		),
	}
	if s.Outcome != nil {
		d.Sections = append(d.Sections, outcomeSection(*s.Outcome, d.Verdict))
	}
	if s.Prediction != nil {
		d.Sections = append(d.Sections, sectionOf("Rehearsed", *s.Prediction))
	}
	return d
}

// outcomeSection returns what happened in the real cluster. verdict is that of the whole shipment.
func outcomeSection(o report.Outcome, verdict report.Verdict) section {
	if verdict == report.Unsafe && !slices.ContainsFunc(o.Findings, isDecisiveError) {
		verdict = report.Unknown // the change ended badly, but not because of these findings
	}
	return section{
		Title:        "What happened",
		Verdict:      verdict,
		Played:       o.Watched,
		Findings:     o.Findings,
		Dependencies: o.Dependencies,
		Workloads:    o.Workloads,
		Chart:        o.Chart,
		Timeline:     o.Timeline,
		Lists:        nonEmpty(list{unrelatedTitle, textfmt.Each(o.Unrelated, findingLine)}),
	}
}

// sideEffects says which other objects a write deletes, and which fields it takes from other field managers.
func sideEffects(d report.Difference) []string {
	var notes []string
	if len(d.GoesWith) > 0 {
		notes = append(notes, "With it go "+strings.Join(textfmt.Each(d.GoesWith, kube.Ref.String), ", "))
	}
	for _, takeover := range d.TakesOver {
		notes = append(notes, "It takes "+takeover)
	}
	return notes
}
