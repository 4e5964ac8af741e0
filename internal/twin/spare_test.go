package twin

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// withCores has Go count so many cores for the rest of a test.
func withCores(t *testing.T, cores int) {
	previous := runtime.GOMAXPROCS(cores)
	t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
}

func withPods(o Options, pods int) Options {
	list := snapshot.List{Type: snapshot.Type{Kind: "Pod"}, Items: slices.Repeat([]json.RawMessage{[]byte("{}")}, pods)}
	o.Source.Copy = &snapshot.Snapshot{Lists: []snapshot.List{list}}
	return o
}

// leaveMemory takes all but so many bytes of the twins' memory for the rest of a test.
func leaveMemory(t *testing.T, bytes int64) {
	taken := memoryBudget() - bytes
	if taken < 0 {
		t.Skip("this machine has too little memory")
	}
	if !freeMemory().TryAcquire(taken) {
		t.Fatal("an earlier twin has not given its memory back")
	}
	t.Cleanup(func() { freeMemory().Release(taken) })
}

func TestASpareDoesItsJobBesideAnotherTwin(t *testing.T) {
	options := withPods(testOptions(t), quickCopy+1)
	withCores(t, 4)
	leaveMemory(t, 2*memoryFor(quickCopy+1))
	for _, isUsed := range []bool{false, true} {
		spare := StartSpare(t.Context(), options)
		if spare == nil {
			t.Fatal("no spare was started")
		}
		first, err := Run(t.Context(), options, fakeJob, "tell the PID")
		if err != nil {
			t.Error(err)
		}
		if isUsed {
			if second, err := fakeJob.RunInSpare(spare, "tell the PID"); err != nil || second == first {
				t.Errorf("the twins are the processes %s and %s: %v", first, second, err)
			}
		}
		spare.Close()
	}
}

func TestNoSpareIsStartedAtTheCostOfTheFirstTwin(t *testing.T) {
	for name, c := range map[string]struct {
		cores, pods int
		twins       int64
	}{
		"few cores":     {cores: 2, pods: quickCopy + 1, twins: 2},
		"little memory": {cores: 4, pods: quickCopy + 1, twins: 1},
		"a small copy":  {cores: 4, pods: quickCopy, twins: 2},
	} {
		t.Run(name, func(t *testing.T) {
			withCores(t, c.cores)
			leaveMemory(t, c.twins*memoryFor(c.pods))
			if spare := StartSpare(t.Context(), withPods(testOptions(t), c.pods)); spare != nil {
				spare.Close()
				t.Error("a spare was started")
			}
		})
	}
}

func TestATwinWaitsForMemory(t *testing.T) {
	leaveMemory(t, memoryFor(0))
	if _, err := Run(t.Context(), testOptions(t), fakeJob, "tell the PID"); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeoutCause(t.Context(), 200*time.Millisecond, errors.New("it has waited"))
	defer cancel()
	if pid, err := Run(ctx, withPods(testOptions(t), 1), fakeJob, "tell the PID"); err == nil {
		t.Errorf("the twin %s has run in too little memory", pid)
	}
}
