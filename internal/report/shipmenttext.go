package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
)

// Part is a section of a shipment's text. They become known in this order.
type Part int

// The parts.
const (
	TargetPart Part = iota
	DiffPart
	PredictionPart
	OutcomePart
	ChainPart
)

// UnrelatedTitle heads the findings that came during a change, and not from it.
const UnrelatedTitle = "Meanwhile, and not traced to the change"

// maxDependents is how many of the objects that go with a deletion are named.
const maxDependents = 40

// WriteShipment writes those parts of s.
func WriteShipment(w io.Writer, s Shipment, t Terminal, parts ...Part) error {
	p := &page{Terminal: t}
	for _, part := range parts {
		switch {
		case part == TargetPart:
			p.target(s)
		case part == DiffPart:
			p.diff(s)
		case part == PredictionPart && s.Prediction != nil:
			p.heading("Rehearsed")
			p.report(*s.Prediction)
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

func (p *page) target(s Shipment) {
	p.item(p.styled(bold, "Change "+Printable(s.ID))+"  ", s.Command)
	field := func(name, value string) { p.field(fmt.Sprintf("  %-9s", name), value) }
	field("started", s.Started.UTC().Format(minute))
	field("cluster", Place(s.Where.Context, s.Where.Server))
	field("user", s.Who.User)
	if s.Where.Version != "" {
		field("versions", fmt.Sprintf("server %s, kubectl %s", s.Where.Version, s.Where.Client))
	}
	for _, skew := range s.Where.Skew {
		field("skew", skew)
	}
}

func (p *page) diff(s Shipment) {
	verbs := map[Action]string{Created: "create", Updated: "update", Deleted: "delete", Evicted: "evict"}
	for i, d := range s.Diff {
		if i == 0 || d.Text != "" || s.Diff[i-1].Text != "" {
			fmt.Fprintln(p)
		}
		title := d.Object.String()
		if d.Action == Deleted {
			title += ", UID " + d.UID
		}
		p.item(p.styled(bold, verbs[d.Action])+" ", title)
		for line := range strings.Lines(d.Text) {
			line = strings.TrimSuffix(Printable(line), "\n")
			if style, ok := map[string]lipgloss.Style{"+": green, "-": red, "@": faint}[line[:min(1, len(line))]]; ok {
				line = p.styled(style.Bold(false), line)
			}
			fmt.Fprintln(p, "  "+line)
		}
		if len(d.GoesWith) > 0 {
			p.item(p.styled(yellow, "  with it go "), Some(Mapped(d.GoesWith, Object.String), maxDependents))
		}
		for _, takeover := range d.TakesOver {
			p.item(p.styled(yellow, "  takes "), takeover)
		}
	}
	p.list("Note", s.Notes)
	p.list("What cannot come back", s.Losses)
}

// list is notes with none left out, since someone is to agree to them.
func (p *page) list(title string, items []string) {
	if len(items) > 0 {
		p.heading(title)
	}
	for _, item := range items {
		p.item("  - ", item)
	}
}

func (p *page) outcome(s Shipment) {
	if o := s.Outcome; o != nil {
		p.changes(fmt.Sprintf("Done, and watched for %s", o.Watched), o.Changes)
		p.workloads(o.Workloads)
		p.findings(o.Findings)
		p.notes(UnrelatedTitle, Mapped(o.Unrelated, Finding.Line))
	}
	if p.notes("Not as rehearsed", s.Surprises); len(s.RolledBack) > 0 {
		p.changes("Rolled back", s.RolledBack)
	}
	style := map[State]lipgloss.Style{Shipped: green, Undone: green, NeedsPerson: red, Unfinished: red}
	chosen, ok := style[s.State]
	if !ok {
		chosen = yellow
	}
	fmt.Fprintln(p)
	p.item(p.styled(chosen, strings.ToUpper(Printable(s.State.Words())))+"  ", strings.TrimSpace(s.Reason+"\n"+s.Advice))
}

// WriteHistory writes a line for each shipment.
func WriteHistory(w io.Writer, all []Shipment) error {
	if len(all) == 0 {
		_, err := io.WriteString(w, "No change has been shipped from here.\n")
		return err
	}
	rows := [][]string{{"ID", "STARTED", "STATE", "CONTEXT", "USER", "COMMAND"}}
	for _, s := range all {
		rows = append(rows, []string{s.ID, s.Started.UTC().Format(minute), string(s.State), s.Where.Context, s.Who.User, s.Command})
	}
	_, err := io.WriteString(w, Columns("", rows))
	return err
}
