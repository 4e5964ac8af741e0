package render

import (
	"fmt"
	"io"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Part is a section of the text about a shipped change.
type Part int

// The parts, in the order in which they become known. BriefDiffPart is DiffPart, shortened to fit a screen or two.
const (
	TargetPart Part = iota
	DiffPart
	BriefDiffPart
	PredictionPart
	OutcomePart
	ChainPart
)

// unrelatedTitle heads the findings that came during a change, and not from it.
const unrelatedTitle = "Meanwhile, and not traced to the change"

// writeShipment writes those parts of s.
func writeShipment(w io.Writer, s report.Shipment, t Terminal, parts ...Part) error {
	p := &screen{Terminal: t}
	for _, part := range parts {
		switch {
		case part == TargetPart:
			p.target(s)
		case part == DiffPart:
			p.wholeDiff(s.Diff)
			p.planNotes(s)
		case part == BriefDiffPart:
			p.briefDiff(s.Diff)
			p.planNotes(s)
		case part == PredictionPart && s.Prediction != nil:
			p.heading("Rehearsed")
			p.rehearsal(*s.Prediction)
		case part == OutcomePart:
			p.outcome(s)
		case part == ChainPart:
			p.heading("Steps")
			for _, link := range s.Chain {
				p.item("  "+link.At.UTC().Format(time.TimeOnly)+"  ", strings.TrimSuffix(link.Step+": "+link.Note, ": "))
			}
		}
	}
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *screen) target(s report.Shipment) {
	p.item(p.styled(bold, "Change "+textfmt.Printable(s.ID))+"  ", s.Command)
	field := func(name, value string) { p.field(fmt.Sprintf("  %-9s", name), value) }
	field("started", textfmt.Minute(s.Started))
	field("cluster", textfmt.Place(s.Where.Context, s.Where.Server))
	field("user", s.Who.User)
	if s.Where.Version != "" {
		field("versions", fmt.Sprintf("server %s, kubectl %s", s.Where.Version, s.Where.Client))
	}
	for _, skew := range s.Where.Skew {
		field("skew", skew)
	}
}

func (p *screen) planNotes(s report.Shipment) {
	p.list("Note", s.Notes)
	p.list("What cannot come back", s.Losses)
}

// list is notes with none left out, since someone is to agree to them.
func (p *screen) list(title string, items []string) {
	if len(items) > 0 {
		p.heading(title)
	}
	for _, item := range items {
		p.item("  - ", item)
	}
}

func (p *screen) outcome(s report.Shipment) {
	if o := s.Outcome; o != nil {
		p.changes(fmt.Sprintf("Done, and watched for %s", o.Watched), o.Changes)
		p.workloads(o.Workloads)
		p.findings(o.Findings)
		p.notes(unrelatedTitle, textfmt.Each(o.Unrelated, findingLine))
	}
	if p.notes("Not as rehearsed", s.Surprises); len(s.RolledBack) > 0 {
		p.changes("Rolled back", s.RolledBack)
	}
	style := map[report.State]lipgloss.Style{report.Shipped: green, report.Undone: green, report.NeedsPerson: red, report.Unfinished: red}
	chosen, ok := style[s.State]
	if !ok {
		chosen = yellow
	}
	fmt.Fprintln(p)
	p.item(p.styled(chosen, strings.ToUpper(textfmt.Printable(StateLabel(s.State))))+"  ", strings.TrimSpace(s.Reason+"\n"+s.Advice))
}
