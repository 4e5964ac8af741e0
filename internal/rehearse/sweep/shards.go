package sweep

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/report"
)

// Shard is one of Count parts of a sweep. Index counts from 0, as an Indexed Job does.
// The zero Shard is the whole sweep.
type Shard struct{ Index, Count int }

// ParseShard reads a shard in the form I/N.
func ParseShard(text string) (Shard, error) {
	index, count, _ := strings.Cut(text, "/")
	i, indexErr := strconv.Atoi(index)
	n, countErr := strconv.Atoi(count)
	if indexErr != nil || countErr != nil || i < 0 || i >= n {
		return Shard{}, fmt.Errorf("a shard is I/N, with I from 0 to N-1, not %q", text)
	}
	return Shard{Index: i, Count: n}, nil
}

// String returns I/N, or "" for the whole sweep.
func (s Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// pick returns the shard's share of the targets.
func (s Shard) pick(targets []string) []string {
	var picked []string
	for i, t := range targets {
		if s.Count == 0 || i%s.Count == s.Index {
			picked = append(picked, t)
		}
	}
	return picked
}

// Merger puts the JSON reports of a sweep's shards together. The zero Merger is ready to use.
type Merger struct{ whole report.Sweep }

// Add reads the content of a file that has one report, or several in a row.
func (m *Merger) Add(data []byte) error {
	decoder := json.NewDecoder(manifest.NewTextReader(data))
	for {
		var shard report.Sweep
		if err := decoder.Decode(&shard); err != nil {
			return fmt.Errorf("it is not what kubedry sweep --report json prints: %w", err)
		}
		if err := m.addShard(shard); err != nil {
			return err
		}
		if !decoder.More() {
			return nil
		}
	}
}

func (m *Merger) addShard(shard report.Sweep) error {
	switch {
	case shard.Kind != report.SweepKind || len(shard.Targets) == 0:
		return errors.New("it is not the report of a sweep")
	case shard.Sweep == Upgrade:
		return errors.New("an upgrade has no shards")
	case m.whole.Kind == "": // this is the first shard
		m.whole = report.Sweep{Kind: shard.Kind, Sweep: shard.Sweep, Source: shard.Source, Targets: shard.Targets}
	case shard.Sweep != m.whole.Sweep:
		return fmt.Errorf("it is of the sweep %s, and those before it are of %s", shard.Sweep, m.whole.Sweep)
	case !isSameCopy(shard.Source, m.whole.Source) || !slices.Equal(shard.Targets, m.whole.Targets):
		return errors.New("it is of another snapshot, or of other nodes, than those before it")
	}
	for _, t := range shard.Trials {
		if t.Report != nil && badness(t) < 0 {
			return fmt.Errorf("the trial of %s has no verdict", t.Target)
		}
		m.addTrial(t)
	}
	return nil
}

// isSameCopy reports whether two sources were read from the same server at the same time.
func isSameCopy(a, b report.Source) bool { return a.Server == b.Server && a.Taken.Equal(b.Taken) }

// addTrial adds a trial. A shard that was retried may report a target twice, and then the worse trial counts.
func (m *Merger) addTrial(t report.Trial) {
	i := slices.IndexFunc(m.whole.Trials, func(other report.Trial) bool { return other.Target == t.Target })
	if i < 0 {
		m.whole.Trials = append(m.whole.Trials, t)
	} else if badness(t) > badness(m.whole.Trials[i]) {
		m.whole.Trials[i] = t
	}
}

// badness orders trials by their verdict. One whose twin failed comes before all others, so any retry replaces it.
func badness(t report.Trial) int {
	if t.Report == nil {
		return -1
	}
	return t.Report.Verdict.Badness()
}

// Whole returns the merged sweep so far. Its verdict cannot be safe while a target is missing.
func (m *Merger) Whole() report.Sweep {
	slices.SortFunc(m.whole.Trials, func(a, b report.Trial) int { return cmp.Compare(a.Target, b.Target) })
	return m.whole.Complete()
}
