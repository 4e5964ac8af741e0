package change

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// fakeChange is a Change and its Run in one. It takes a minute, and then has the outcome that its fields give.
type fakeChange struct {
	intent   Intent
	requests []Request
	activity Activity
	result   Result
	failure  string
	startErr error

	*Task
	abandoned atomic.Bool
}

func fake(name string) *fakeChange {
	return &fakeChange{intent: Intent{Name: name}, result: Result{Command: name, Output: name + " is done\n"}}
}

func (c *fakeChange) Intents() []Intent { return []Intent{c.intent} }
func (c *fakeChange) Poll() Activity    { return c.activity }
func (c *fakeChange) Result() Result    { return c.result }

func (c *fakeChange) Start(ctx context.Context) (Run, error) {
	if c.startErr != nil {
		return nil, c.startErr
	}
	c.Task = Go(ctx, func(ctx context.Context) error { return Sleep(ctx, time.Minute) })
	return c, nil
}

func (c *fakeChange) started() bool { return c.Task != nil }

func (c *fakeChange) Record() Record {
	record := NewRecord(c.intent, c.requests...)
	record.Running = c.Running()
	if !record.Running {
		record.Failure = c.failure
	}
	return record
}

func (c *fakeChange) Abandon() {
	c.abandoned.Store(true)
	c.Task.Abandon()
}

func start(t *testing.T, changes ...Change) *SequenceRun {
	t.Helper()
	run, err := StartSequence(t.Context(), changes)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func runToEnd(t *testing.T, changes ...Change) *SequenceRun {
	t.Helper()
	run := start(t, changes...)
	<-run.Done()
	return run
}

func TestASequenceMakesItsChangesInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := fake("first"), fake("second")
		run := start(t, first, second)
		time.Sleep(time.Second)
		if got := run.Result().Command; got != "first" || !run.Record().Running {
			t.Errorf("after a second the command is %q, and the status is %+v", got, run.Record().Status)
		}

		<-run.Done()
		want := []Step{
			{Began: 0, Succeeded: true, Ended: time.Minute},
			{Began: time.Minute, Succeeded: true, Ended: 2 * time.Minute},
		}
		if got := run.Steps(); !slices.Equal(got, want) {
			t.Errorf("got the steps %+v, want %+v", got, want)
		}
		wantResult := Result{Command: "first && second", Output: "first is done\nsecond is done\n"}
		if got := run.Result(); !reflect.DeepEqual(got, wantResult) {
			t.Errorf("got the result %+v", got)
		}
		if record := run.Record(); record.Running || record.Intent().Name != "second" {
			t.Errorf("the record has the status %+v and the intent %+v", record.Status, record.Intent())
		}
		if !first.abandoned.Load() {
			t.Error("the first change was not cut off from the cluster when it had ended")
		}
	})
}

func TestASequenceStopsAtItsFirstFailure(t *testing.T) {
	badUsage := errors.New("bad usage")
	for name, c := range map[string]struct {
		spoil       func(*fakeChange)
		wantCommand string
		wantFailure string
		wantErr     error
	}{
		"it is refused":      {func(c *fakeChange) { c.failure = "denied" }, "first && second", "denied", nil},
		"it cannot be made":  {func(c *fakeChange) { c.result.Err = badUsage }, "first && second", "", badUsage},
		"it cannot be begun": {func(c *fakeChange) { c.startErr = badUsage }, "first", "", badUsage},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				second, third := fake("second"), fake("third")
				c.spoil(second)
				run := runToEnd(t, fake("first"), second, third)
				if third.started() {
					t.Error("the third change was started")
				}
				if result := run.Result(); result.Command != c.wantCommand || !errors.Is(result.Err, c.wantErr) {
					t.Errorf("got the command %q and the error %v", result.Command, result.Err)
				}
				if got := run.Record().Failure; got != c.wantFailure {
					t.Errorf("got the failure %q, want %q", got, c.wantFailure)
				}
				if steps := run.Steps(); !steps[0].Succeeded || len(steps) > 1 && steps[1].Succeeded {
					t.Errorf("got the steps %+v", steps)
				}
			})
		})
	}
}

func TestASequenceThatCannotBeginHasNoRun(t *testing.T) {
	broken := fake("broken")
	broken.startErr = errors.New("bad usage")
	for _, sequence := range []Sequence{{}, {broken, fake("second")}} {
		if run, err := sequence.Start(t.Context()); run != nil || err == nil {
			t.Errorf("a sequence of %d changes gives the run %v and the error %v", len(sequence), run, err)
		}
	}
}

func TestAbandoningASequenceAbandonsItsCurrentChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := fake("first"), fake("second")
		run := start(t, first, second)
		run.Abandon()
		<-run.Done()
		if !first.abandoned.Load() || second.started() {
			t.Errorf("the first is abandoned: %t, the second is started: %t", first.abandoned.Load(), second.started())
		}
		if !run.Record().Running {
			t.Error("the record says that the sequence has ended, though a change was never made")
		}
	})
}

func TestARehearsalWaitsForEachChangeOfASequence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deletion, program := fake("deletion"), fake("program")
		deletion.activity = Activity{Removed: true}
		program.activity = Activity{OnWallClock: true}
		run := start(t, deletion, program)
		poll := func(when string, want Activity) {
			t.Helper()
			if got := run.Poll(); got != want {
				t.Errorf("%s: got %+v, want %+v", when, got, want)
			}
		}
		atRest := ClusterState{AtRest: true}

		poll("in the first change", Activity{Waiting: true, Removed: true})
		time.Sleep(time.Minute + time.Second)
		if !run.KeepWaiting(atRest) {
			t.Error("it does not wait for a change that began after the last poll")
		}
		poll("when the second has begun", Activity{OnWallClock: true, Busy: true, Removed: true})
		poll("at the next look", Activity{OnWallClock: true, Removed: true})
		if run.KeepWaiting(atRest) {
			t.Error("it waits, though the latest change does not ask for that")
		}
		<-run.Done()
	})
}

func TestTimesInAResultCountFromTheStartOfTheSequence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		upgrade := fake("upgrade")
		upgrade.result.Drain = &Drain{Began: time.Second}
		upgrade.result.Turns = []report.Turn{{At: report.Duration(time.Second)}}
		run := runToEnd(t, fake("first"), Sequence{fake("second"), upgrade})

		const want = 2*time.Minute + time.Second
		for range 2 { // asking again must not shift the times again
			if result := run.Result(); result.Drain.Began != want || result.Turns[0].At != report.Duration(want) {
				t.Errorf("the drain began at %s and the turn at %s", result.Drain.Began, result.Turns[0].At)
			}
		}
	})
}

func TestEachChangeOfASequenceKeepsItsOwnIntent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := kube.KindPod.Named("shop", "web-0")
		gone := kube.KindConfigMap.Named("shop", "gone")
		back := kube.KindConfigMap.Named("shop", "back")
		deletion, drain, creation := fake("delete"), fake("drain"), fake("create")
		deletion.intent.Removal = RemovalAsked
		deletion.requests = []Request{{Object: gone, Action: report.Deleted}, {Object: back, Action: report.Deleted}}
		drain.intent.Removal = RemovalByDrain
		drain.requests = []Request{{Object: pod, Action: report.Deleted}}
		creation.requests = []Request{{Object: back, Action: report.Created}}

		sequence := Sequence{deletion, Sequence{drain, creation}}
		want := []Intent{deletion.intent, drain.intent, creation.intent}
		if got := sequence.Intents(); !reflect.DeepEqual(got, want) {
			t.Errorf("got the intents %+v", got)
		}
		record := runToEnd(t, sequence...).Record()
		for object, want := range map[kube.Ref]bool{gone: true, back: false, pod: false} {
			if got := record.AskedToDelete(object); got != want {
				t.Errorf("AskedToDelete(%s) is %t", object, got)
			}
		}
		if !record.Drained(pod) || record.Drained(gone) {
			t.Errorf("the pod was drained: %t, the ConfigMap: %t", record.Drained(pod), record.Drained(gone))
		}
	})
}
