package report

import (
	"slices"

	"github.com/kubedry/kubedry/internal/kube"
)

// Sweep is the report of one rehearsal for each node or zone, or of an upgrade of all nodes.
type Sweep struct {
	APIVersion string  `json:"apiVersion"`
	Kind       string  `json:"kind"`
	Verdict    Verdict `json:"verdict"`
	// Sweep is drain, node-down, zone-down or upgrade.
	Sweep  string `json:"sweep"`
	Source Source `json:"source"`
	// Targets has all nodes or zones of the sweep. A shard tries only some of them.
	Targets []string `json:"targets"`
	// Shard is I/N if this is the report of one shard.
	Shard  string  `json:"shard,omitempty"`
	Trials []Trial `json:"trials"`
	// Turns has the batches of an upgrade. An upgrade has a single trial, which covers all batches.
	Turns []Turn `json:"turns,omitempty"`
}

// Trial is the rehearsal for one target. It has a Report, or an Error if its twin failed.
type Trial struct {
	Target string  `json:"target"`
	Report *Report `json:"report,omitempty"`
	Error  string  `json:"error,omitempty"`
}

// Turn is one batch of an upgrade. Took is zero unless Done is set.
type Turn struct {
	Nodes []string `json:"nodes"`
	At    Duration `json:"at"`
	Took  Duration `json:"took"`
	Done  bool     `json:"done"`
}

// SweepKind is a sweep's kind in JSON.
const SweepKind = "Sweep"

// Verdict returns the trial's verdict, which is unknown if its twin failed.
func (t Trial) Verdict() Verdict {
	if t.Report == nil {
		return Unknown
	}
	return t.Report.Verdict
}

// Untried returns the targets that have no trial, as happens if a shard is missing from a merge.
// It returns none for a single shard or an upgrade.
func (s Sweep) Untried() []string {
	if s.Shard != "" || len(s.Turns) > 0 {
		return nil
	}
	return kube.Filter(s.Targets, func(target string) bool {
		return !slices.ContainsFunc(s.Trials, func(t Trial) bool { return t.Target == target })
	})
}

// Complete returns s as it is written in JSON: with its apiVersion and kind, and with [] for each empty list.
// It also sets the verdict, which is that of the worst trial, and at best unknown if a target is untried.
func (s Sweep) Complete() Sweep {
	s.APIVersion = APIVersion
	s.Kind = SweepKind
	s.Trials = nonNil(s.Trials)
	s.Verdict = Safe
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
