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

// These are the parts. BriefDiffPart is DiffPart shortened to fit a screen or two, and ChainPart lists the steps.
const (
	TargetPart Part = iota
	DiffPart
	BriefDiffPart
	PredictionPart
	OutcomePart
	ChainPart
)

// unrelatedTitle heads the findings that appeared during a change, and were not caused by it.
const unrelatedTitle = "Meanwhile, and not traced to the change"

// writeShipment writes the given parts of a change's record, in that order.
func writeShipment(w io.Writer, s report.Shipment, t Terminal, parts ...Part) error {
	p := &screen{Terminal: t}
	for _, part := range parts {
		switch {
		case part == TargetPart:
			p.target(s)
		case part == DiffPart:
			p.release(s.Release)
			p.wholeDiff(s.Diff)
			p.planNotes(s)
		case part == BriefDiffPart:
			p.release(s.Release)
			p.briefDiff(s.Diff)
			p.planNotes(s)
		case part == PredictionPart && s.Prediction != nil:
			p.heading("Rehearsed")
			p.rehearsal(*s.Prediction)
		case part == OutcomePart:
			p.outcome(s)
		case part == ChainPart:
			p.steps(s.Chain)
		}
	}
	return p.writeTo(w)
}

func (p *screen) steps(chain []report.Link) {
	p.heading("Steps")
	for _, link := range chain {
		at := link.At.UTC().Format(time.TimeOnly)
		p.item("  "+at+"  ", strings.TrimSuffix(link.Step+": "+link.Note, ": "))
	}
}

// target writes which change this is, who made it, and in which cluster.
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

// release writes what becomes of a Helm release. r may be nil.
func (p *screen) release(r *report.Release) {
	if r == nil {
		return
	}
	what := fmt.Sprintf("revision %d, after %d", r.To, r.From)
	switch {
	case r.To == 0:
		what = fmt.Sprintf("uninstall revision %d", r.From)
	case r.From == 0:
		what = fmt.Sprintf("revision %d", r.To)
	}
	fmt.Fprintln(p)
	p.item(p.styled(bold, "release")+" ", fmt.Sprintf("%s/%s: %s, of the chart %s", r.Namespace, r.Name, what, r.Chart))
}

// planNotes writes every note and loss of a plan. None is left out, since the user is asked to confirm them.
func (p *screen) planNotes(s report.Shipment) {
	p.list("Note", s.Notes)
	p.list("What cannot come back", s.Losses)
}

// outcome writes what happened in the cluster, and the state in which the change ended.
func (p *screen) outcome(s report.Shipment) {
	if o := s.Outcome; o != nil {
		p.changes(fmt.Sprintf("Done, and watched for %s", o.Watched), o.Changes)
		p.workloads(o.Workloads)
		p.findings(o.Findings)
		p.shortList(unrelatedTitle, textfmt.Each(o.Unrelated, findingLine))
	}
	p.shortList("Not as rehearsed", s.Surprises)
	if len(s.RolledBack) > 0 {
		p.changes("Rolled back", s.RolledBack)
	}
	fmt.Fprintln(p)
	p.banner(stateStyle(s.State), StateLabel(s.State), strings.TrimSpace(s.Reason+"\n"+s.Advice))
}

func stateStyle(state report.State) lipgloss.Style {
	switch state {
	case report.Shipped, report.Undone:
		return green
	case report.NeedsPerson, report.Unfinished:
		return red
	default:
		return yellow
	}
}
