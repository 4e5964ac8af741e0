package report

import (
	"fmt"
	"slices"
	"strings"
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
