package sweep

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/render"
	"github.com/kubedry/kubedry/internal/report"
)

func encoded(t *testing.T, s report.Sweep) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := render.WriteJSON(&out, s.Complete()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// played returns the report of a shard whose trials all have one verdict.
func played(shard Shard, verdict report.Verdict, targets ...string) report.Sweep {
	s := report.Sweep{Sweep: Drain, Targets: targets, Shard: shard.String()}
	for _, target := range shard.pick(targets) {
		s.Trials = append(s.Trials, report.Trial{Target: target, Report: &report.Report{Verdict: verdict}})
	}
	return s
}

func TestShardsInAnyOrderMergeToTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var targets []string
		for i := range 1 + random.IntN(12) {
			targets = append(targets, fmt.Sprint("node-", i+10))
		}
		var m Merger
		count, seen := 1+random.IntN(6), 0
		for _, index := range random.Perm(count) {
			part := played(Shard{index, count}, report.Safe, targets...)
			if err := m.Add(encoded(t, part)); err != nil {
				t.Fatal(err)
			}
			seen += len(part.Trials)
			if (m.Whole().Verdict == report.Safe) != (seen == len(targets)) {
				t.Fatalf("%s with %d of %d targets", m.Whole().Verdict, seen, len(targets))
			}
		}
		got := encoded(t, m.Whole())
		want := encoded(t, played(Shard{}, report.Safe, targets...))
		if !bytes.Equal(got, want) {
			t.Fatalf("got %s\nwant %s", got, want)
		}
	}
}

func TestMergeKeepsTheWorseTrial(t *testing.T) {
	var m Merger
	for _, verdict := range []report.Verdict{report.Safe, report.Unsafe, report.Safe} {
		if err := m.Add(encoded(t, played(Shard{}, verdict, "a"))); err != nil {
			t.Fatal(err)
		}
	}
	if whole := m.Whole(); whole.Verdict != report.Unsafe || len(whole.Trials) != 1 {
		t.Errorf("got %+v", whole)
	}
}

func TestMergeRefusesAShardOfAnotherSweep(t *testing.T) {
	for want, spoil := range map[string]func(*report.Sweep){
		"another snapshot": func(s *report.Sweep) { s.Source.Taken = time.Unix(1, 0) },
		"other nodes":      func(s *report.Sweep) { s.Targets = []string{"b"} },
		"sweep node-down":  func(s *report.Sweep) { s.Sweep = NodeDown },
		"has no verdict":   func(s *report.Sweep) { s.Trials[0].Report.Verdict = "" },
	} {
		first, second := played(Shard{}, report.Safe, "a"), played(Shard{}, report.Safe, "a")
		spoil(&second)
		err := new(Merger).Add(append(encoded(t, first), encoded(t, second)...))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
