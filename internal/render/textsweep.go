package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// untriedTitle heads the targets that a sweep lacks.
const untriedTitle = "Not tried, for lack of their shards"

// turnRows is an upgrade's table, with its header.
func turnRows(s report.Sweep) [][]string {
	rows := [][]string{{"NODES", "STARTS", "TAKES"}}
	for _, turn := range s.Turns {
		took := "does not finish"
		if turn.Done {
			took = turn.Took.String()
		}
		rows = append(rows, []string{strings.Join(turn.Nodes, ","), turn.At.String(), took})
	}
	return rows
}

// writeSweep writes one table of what each target takes down, or of an upgrade's turns and then its findings.
func writeSweep(w io.Writer, s report.Sweep, t Terminal) error {
	p := &screen{Terminal: t}
	if p.item(p.styled(verdictStyle[s.Verdict], strings.ToUpper(textfmt.Printable(string(s.Verdict))))+"  ", sweepTitle(s)); len(s.Turns) > 0 {
		p.upgrade(s)
	} else {
		p.trials(s)
	}
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *screen) table(rows [][]string) { fmt.Fprint(p, "\n", textfmt.Columns("", rows)) }

// trialRows is the table of what each target takes down, with its header. The targets that have no row are harmless.
func trialRows(s report.Sweep) (rows [][]string, harmless []string) {
	rows = [][]string{{"TARGET", "VERDICT", "FINDING", "OBJECT", "WHAT HAPPENS"}}
	for _, t := range s.Trials {
		had := len(rows)
		row := func(finding string, object kube.Ref, what string) {
			cells := []string{t.Target, string(t.Verdict()), finding, object.String(), what}
			if len(rows) > had {
				cells[0], cells[1] = "", ""
			}
			rows = append(rows, cells)
		}
		if t.Report == nil {
			row("not played", kube.Ref{}, t.Error)
			continue
		}
		for _, f := range t.Report.Findings {
			row(severityLabel(f)+" "+string(f.Code), f.Object, f.Summary)
		}
		for _, b := range t.Report.BlindSpots {
			if b.Decisive {
				row("not seen", b.Object, b.Summary)
			}
		}
		if len(rows) == had {
			harmless = append(harmless, t.Target)
		}
	}
	return rows, harmless
}

func (p *screen) trials(s report.Sweep) {
	p.item("", sweepSummary(s))
	rows, harmless := trialRows(s)
	var assumed []string
	for _, t := range s.Trials {
		for _, a := range ptr.Deref(t.Report, report.Report{}).Assumptions {
			if !slices.Contains(assumed, a.Summary) {
				assumed = append(assumed, a.Summary)
			}
		}
	}
	if len(rows) > 1 {
		p.table(rows)
		p.item("", "--report json has each cause and fix.")
	}
	if len(harmless) > 0 {
		p.heading("No harm")
		p.item("  ", textfmt.Some(harmless, maxRows))
	}
	if untried := s.Untried(); len(untried) > 0 {
		p.heading(untriedTitle)
		p.item("  ", textfmt.Some(untried, maxRows))
	}
	p.notes("Assumed", assumed)
}

func (p *screen) upgrade(s report.Sweep) {
	p.item("", sweepSummary(s))
	p.table(turnRows(s))
	for _, t := range s.Trials {
		if r := t.Report; r != nil {
			p.findings(r.Findings)
			p.workloads(r.Workloads)
			p.caveats(*r)
		}
	}
}
