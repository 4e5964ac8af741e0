package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
)

// Sweep is the same trial made of every node or zone, or an upgrade of all nodes.
type Sweep struct {
	APIVersion string  `json:"apiVersion"`
	Kind       string  `json:"kind"`
	Verdict    Verdict `json:"verdict"`
	// Sweep is drain, node-down, zone-down or upgrade.
	Sweep  string `json:"sweep"`
	Source Source `json:"source"`
	// Targets has all of the sweep's, of which a shard tries some.
	Targets []string `json:"targets"`
	// Shard is I/N, if this is one.
	Shard  string  `json:"shard,omitempty"`
	Trials []Trial `json:"trials"`
	// Turns has the batches of an upgrade, whose one trial is the whole of it.
	Turns []Turn `json:"turns,omitempty"`
}

// Trial is what came of one target. It has a Report, or an Error if its twin failed.
type Trial struct {
	Target string  `json:"target"`
	Report *Report `json:"report,omitempty"`
	Error  string  `json:"error,omitempty"`
}

// Turn is one batch of an upgrade. Took is zero unless it is Done.
type Turn struct {
	Nodes []string `json:"nodes"`
	At    Duration `json:"at"`
	Took  Duration `json:"took"`
	Done  bool     `json:"done"`
}

// UntriedTitle heads the targets that a sweep lacks.
const UntriedTitle = "Not tried, for lack of their shards"

// SweepKind is a sweep's kind in JSON.
const SweepKind = "Sweep"

// Verdict is unknown if its twin failed.
func (t Trial) Verdict() Verdict {
	if t.Report == nil {
		return Unknown
	}
	return t.Report.Verdict
}

// Untried returns the targets that a sweep lacks. A shard lacks none, and nor does an upgrade.
func (s Sweep) Untried() []string {
	if s.Shard != "" || len(s.Turns) > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Targets), func(target string) bool {
		return slices.ContainsFunc(s.Trials, func(t Trial) bool { return t.Target == target })
	})
}

// Complete returns s with its verdict, which is the worst of its trials', and with every list present.
func (s Sweep) Complete() Sweep {
	s.APIVersion, s.Kind, s.Verdict, s.Trials = APIVersion, SweepKind, Safe, present(s.Trials)
	if len(s.Untried()) > 0 {
		s.Verdict = Unknown
	}
	for i, t := range s.Trials {
		if t.Verdict() != Safe && s.Verdict != Unsafe {
			s.Verdict = t.Verdict()
		}
		if t.Report != nil {
			s.Trials[i].Report = new(t.Report.Complete())
		}
	}
	return s
}

// Title is its command, in short.
func (s Sweep) Title() string {
	if s.Shard != "" {
		return "sweep " + s.Sweep + ", shard " + s.Shard
	}
	return "sweep " + s.Sweep
}

// Summary says what was tried, or how far an upgrade gets.
func (s Sweep) Summary() string {
	if len(s.Turns) == 0 {
		return fmt.Sprintf("Tried %d of %d, each from the same state, against %s.", len(s.Trials), len(s.Targets), s.Source)
	}
	done, last := 0, s.Turns[len(s.Turns)-1]
	for _, turn := range s.Turns {
		if turn.Done {
			done += len(turn.Nodes)
		}
	}
	if done == len(s.Targets) {
		return fmt.Sprintf("It takes %s for the %s of %s.", last.At+last.Took, Count(done, "node"), s.Source)
	}
	return fmt.Sprintf("It gets no further than %s, after %s and %d of the %s of %s.", strings.Join(last.Nodes, ", "), last.At, done, Count(len(s.Targets), "node"), s.Source)
}

// TurnRows is an upgrade's table, with its header.
func (s Sweep) TurnRows() [][]string {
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

// WriteSweep writes one table of what each target takes down, or of an upgrade's turns and then its findings.
func WriteSweep(w io.Writer, s Sweep, t Terminal) error {
	p := &page{Terminal: t}
	if p.item(p.styled(verdictStyle[s.Verdict], strings.ToUpper(Printable(string(s.Verdict))))+"  ", s.Title()); len(s.Turns) > 0 {
		p.upgrade(s)
	} else {
		p.trials(s)
	}
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *page) table(rows [][]string) { fmt.Fprint(p, "\n", Columns("", rows)) }

// TrialRows is the table of what each target takes down, with its header. The targets that have no row are harmless.
func (s Sweep) TrialRows() (rows [][]string, harmless []string) {
	rows = [][]string{{"TARGET", "VERDICT", "FINDING", "OBJECT", "WHAT HAPPENS"}}
	for _, t := range s.Trials {
		had := len(rows)
		row := func(finding string, object Object, what string) {
			cells := []string{t.Target, string(t.Verdict()), finding, object.String(), what}
			if len(rows) > had {
				cells[0], cells[1] = "", ""
			}
			rows = append(rows, cells)
		}
		if t.Report == nil {
			row("not played", Object{}, t.Error)
			continue
		}
		for _, f := range t.Report.Findings {
			row(f.Mark()+" "+string(f.Code), f.Object, f.Summary)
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

func (p *page) trials(s Sweep) {
	p.item("", s.Summary())
	rows, harmless := s.TrialRows()
	var assumed []string
	for _, t := range s.Trials {
		for _, a := range ptr.Deref(t.Report, Report{}).Assumptions {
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
		p.item("  ", Some(harmless, maxRows))
	}
	if untried := s.Untried(); len(untried) > 0 {
		p.heading(UntriedTitle)
		p.item("  ", Some(untried, maxRows))
	}
	p.notes("Assumed", assumed)
}

func (p *page) upgrade(s Sweep) {
	p.item("", s.Summary())
	p.table(s.TurnRows())
	for _, t := range s.Trials {
		if r := t.Report; r != nil {
			p.findings(r.Findings)
			p.workloads(r.Workloads)
			p.caveats(*r)
		}
	}
}
