package sweep

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/report"
)

// Shard is one of Count parts of a sweep. Index counts from 0, as an Indexed Job does. The zero Shard is the whole.
type Shard struct{ Index, Count int }

// ParseShard reads I/N.
func ParseShard(text string) (Shard, error) {
	index, count, _ := strings.Cut(text, "/")
	i, indexErr := strconv.Atoi(index)
	n, countErr := strconv.Atoi(count)
	if indexErr != nil || countErr != nil || i < 0 || i >= n {
		return Shard{}, fmt.Errorf("a shard is I/N, with I from 0 to N-1, not %q", text)
	}
	return Shard{i, n}, nil
}

func (s Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

func (s Shard) pick(targets []string) (picked []string) {
	for i, t := range targets {
		if s.Count == 0 || i%s.Count == s.Index {
			picked = append(picked, t)
		}
	}
	return picked
}

// Merger puts the JSON reports of a sweep's shards together.
type Merger struct{ whole report.Sweep }

// Add takes in a file that has one report, or several in a row. Of two trials of one target the worse counts, as a retried shard may have both.
func (m *Merger) Add(data []byte) error {
	decoder := json.NewDecoder(manifest.NewTextReader(data))
	for first := true; first || decoder.More(); first = false {
		var part report.Sweep
		if err := decoder.Decode(&part); err != nil {
			return fmt.Errorf("it is not what kubedry sweep --report json prints: %w", err)
		}
		if err := m.add(part); err != nil {
			return err
		}
	}
	return nil
}

func (m *Merger) add(part report.Sweep) error {
	whole := &m.whole
	switch {
	case part.Kind != report.SweepKind || len(part.Targets) == 0:
		return errors.New("it is not the report of a sweep")
	case part.Sweep == Upgrade:
		return errors.New("an upgrade has no shards")
	case whole.Kind == "":
		*whole = report.Sweep{Kind: part.Kind, Sweep: part.Sweep, Source: part.Source, Targets: part.Targets}
	case part.Sweep != whole.Sweep:
		return fmt.Errorf("it is of the sweep %s, and those before it are of %s", part.Sweep, whole.Sweep)
	case !part.Source.Taken.Equal(whole.Source.Taken) || part.Source.Server != whole.Source.Server || !slices.Equal(part.Targets, whole.Targets):
		return errors.New("it is of another snapshot, or of other nodes, than those before it")
	}
	for _, t := range part.Trials {
		if t.Report != nil && badness(t) < 0 {
			return fmt.Errorf("the trial of %s has no verdict", t.Target)
		}
		if i := slices.IndexFunc(whole.Trials, func(other report.Trial) bool { return other.Target == t.Target }); i < 0 {
			whole.Trials = append(whole.Trials, t)
		} else if badness(t) > badness(whole.Trials[i]) {
			whole.Trials[i] = t
		}
	}
	return nil
}

// badness is least for a trial that was not played.
func badness(t report.Trial) int {
	return ptr.Deref(t.Report, report.Report{}).Verdict.Badness()
}

// Whole returns the sweep so far, whose verdict cannot be safe while a target is missing.
func (m *Merger) Whole() report.Sweep {
	slices.SortFunc(m.whole.Trials, func(a, b report.Trial) int { return cmp.Compare(a.Target, b.Target) })
	return m.whole.Complete()
}
