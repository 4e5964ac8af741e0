package e2e

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

const (
	// seedsPerCluster is how many seeds in a row share a cluster, since making one takes as long as several rehearsals.
	seedsPerCluster = 20
	seedsAtOnce     = 2
	// After a mismatch the slice is played slicedRuns times in all, and the whole up to wholeRuns times.
	slicedRuns = 3
	wholeRuns  = 12
)

// TestSliceAgreesWithWhole rehearses a random change on a random cluster for each seed, by default and with --whole.
// Both must give the same verdict, findings, victims, decisive blind spots and preexisting problems.
//
// KUBEDRY_TEST_SEEDS=FIRST-LAST chooses the seeds. A seed decides the cluster and the change, and not the nodes that
// the scheduler picks. So the snapshot and the files of a seed that fails are left in the temporary directory.
func TestSliceAgreesWithWhole(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	var first, last int
	seeds := cmp.Or(os.Getenv("KUBEDRY_TEST_SEEDS"), fmt.Sprint("1-", seedCount(4, 200)))
	if _, err := fmt.Sscanf(seeds, "%d-%d", &first, &last); err != nil || first < 1 {
		t.Fatalf("KUBEDRY_TEST_SEEDS is %q, and should be like 1-200", seeds)
	}
	counts := seedCounts{of: map[string]int{}}
	clusters := map[int]*sharedCluster{}
	var running errgroup.Group
	running.SetLimit(seedsAtOnce)
	for seed := first; seed <= last; seed++ {
		number := (seed - 1) / seedsPerCluster
		if clusters[number] == nil {
			clusters[number] = newSharedCluster(t, number)
		}
		cluster := clusters[number]
		running.Go(func() error {
			if !t.Run(strconv.Itoa(seed), func(t *testing.T) { compareSliceWithWhole(t, cluster, seed, &counts) }) {
				cluster.failed.Store(true)
			}
			return nil
		})
	}
	_ = running.Wait() // a seed reports its own failure

	n := counts.of
	t.Logf("%d seeds were answered by the first slice, %d by a wider one, and %d by the whole cluster",
		n[byFirstSlice], n[byWiderSlice], n[byWholeCluster])
	t.Logf("%d were safe, %d unsafe and %d unknown", n["safe"], n["unsafe"], n["unknown"])
	t.Logf("%d differed at first, and agreed when they were repeated", n[agreedWhenRepeated])
	t.Logf("%d were played whole twice, with one verdict but other findings", n[wholeRunsDiffered])
	if n[byFirstSlice]+n[byWiderSlice] == 0 {
		t.Error("no seed was answered by a slice, so no slice was tested")
	}
}

func compareSliceWithWhole(t *testing.T, cluster *sharedCluster, seed int, counts *seedCounts) {
	path, err := cluster.snapshot()
	if err != nil {
		t.Fatal(err)
	}
	change := newRandomChange(t, *cluster.randomCluster, seed)
	args := append(change.write(t, cluster.dir, seed), "--against="+path)
	t.Logf("%s: kubedry %s", change.kind, strings.Join(args, " "))
	playSlice := func() outcome { return rehearseOutcome(t, cluster.dir, args...) }
	playWhole := func() outcome { return rehearseOutcome(t, cluster.dir, append(slices.Clip(args), "--whole")...) }

	sliced, whole := []outcome{playSlice()}, []outcome{playWhole()}
	if whole[0].Slice != nil {
		t.Fatal("--whole played a slice")
	}
	answeredBy := sliced[0].answeredBy()
	counts.add(answeredBy, string(whole[0].Verdict))
	t.Logf("%s with %d findings, by %s of %d pods", sliced[0].Verdict, len(sliced[0].Findings), answeredBy,
		sliced[0].PodsPlayed())
	atFirst := disagreements(sliced, whole)
	if len(atFirst) == 0 {
		return
	}

	// The scheduler breaks ties at random, and evictions race. So two whole runs can differ too.
	if answeredBy == byWholeCluster && sliced[0].Verdict == whole[0].Verdict {
		counts.add(wholeRunsDiffered)
		t.Logf("both runs played the whole cluster, and differ in %d facts", len(atFirst))
		return
	}
	for len(sliced) < slicedRuns {
		sliced = append(sliced, playSlice())
	}
	for len(whole) < wholeRuns && len(disagreements(sliced, whole)) > 0 {
		whole = append(whole, playWhole())
	}
	if lines := disagreements(sliced, whole); len(lines) > 0 {
		t.Fatalf("the slice and the whole disagree:%s\nThe slice gave:%s\nThe whole gave:%s",
			indented(lines), indented(tally(sliced)), indented(tally(whole)))
	}
	counts.add(agreedWhenRepeated)
	t.Logf("%d whole runs showed that these differences are chance:%s", len(whole), indented(atFirst))
}

func indented(lines []string) string { return "\n  " + strings.Join(lines, "\n  ") }

// sharedCluster is the cluster of several seeds. Its directory is removed unless one of them has failed.
type sharedCluster struct {
	*randomCluster
	dir string
	// snapshot makes the snapshot when it is first called, and returns its path.
	snapshot func() (string, error)
	failed   atomic.Bool
}

func newSharedCluster(t *testing.T, number int) *sharedCluster {
	dir := must(os.MkdirTemp("", fmt.Sprint("kubedry-slice-", number, "-")))
	c := &sharedCluster{randomCluster: newRandomCluster(number), dir: dir}
	c.snapshot = sync.OnceValues(func() (string, error) { return c.save(t.Context(), dir) })
	t.Cleanup(func() {
		if c.failed.Load() {
			t.Log("the files of the seeds that failed are left in", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return c
}

// Seeds are counted by these, and by their verdicts.
const (
	byFirstSlice       = "the first slice"
	byWiderSlice       = "a wider slice"
	byWholeCluster     = "the whole cluster"
	agreedWhenRepeated = "agreed when repeated"
	wholeRunsDiffered  = "whole runs differed"
)

func (o outcome) answeredBy() string {
	switch {
	case o.Slice == nil:
		return byWholeCluster
	case o.Slice.Plays > 1:
		return byWiderSlice
	}
	return byFirstSlice
}

type seedCounts struct {
	sync.Mutex
	of map[string]int
}

func (c *seedCounts) add(labels ...string) {
	c.Lock()
	defer c.Unlock()
	for _, label := range labels {
		c.of[label]++
	}
}
