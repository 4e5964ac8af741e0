package report

import (
	"slices"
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
