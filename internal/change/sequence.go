package change

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubedry/kubedry/internal/report"
)

// Sequence is changes that are made one after another, as with && in a shell. Each starts as soon as the one before
// it has ended, without waiting for the cluster to come to rest. The first that fails ends the sequence.
type Sequence []Change

// Intents implements Change.
func (s Sequence) Intents() []Intent {
	var intents []Intent
	for _, c := range s {
		intents = append(intents, c.Intents()...)
	}
	return intents
}

// Start implements Change.
func (s Sequence) Start(ctx context.Context) (Run, error) {
	run, err := StartSequence(ctx, s)
	if err != nil {
		return nil, err
	}
	return run, nil
}

// SequenceRun is a Sequence that has been started.
type SequenceRun struct {
	*Task
	changes Sequence
	start   time.Time
	// polledSteps is how many changes had begun at the last Poll.
	polledSteps int

	mu    sync.Mutex
	runs  []Run
	steps []Step
}

// Step is the timing of one change of a sequence. Its times count from the start of the sequence.
type Step struct {
	Began time.Duration
	// Succeeded is set if the change has ended without a failure. Only then is Ended set.
	Succeeded bool
	Ended     time.Duration
}

// StartSequence is Sequence.Start for a caller that wants the Steps too.
func StartSequence(ctx context.Context, changes Sequence) (*SequenceRun, error) {
	if len(changes) == 0 {
		return nil, errors.New("a sequence needs at least one change")
	}
	r := &SequenceRun{changes: changes, start: time.Now(), polledSteps: 1}
	first, err := r.begin(ctx, changes[0])
	if err != nil {
		return nil, err
	}
	r.Task = Go(ctx, func(ctx context.Context) error { return r.proceed(ctx, first) })
	return r, nil
}

func (r *SequenceRun) begin(ctx context.Context, c Change) (Run, error) {
	began := time.Since(r.start)
	run, err := c.Start(ctx)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs = append(r.runs, run)
	r.steps = append(r.steps, Step{Began: began})
	return run, nil
}

// proceed waits for the first change, and then makes the others. It returns an error only if one cannot be started.
func (r *SequenceRun) proceed(ctx context.Context, first Run) error {
	current := first
	for _, next := range r.changes[1:] {
		if !r.finish(ctx, current) {
			return nil
		}
		run, err := r.begin(ctx, next)
		if err != nil {
			return err
		}
		current = run
	}
	r.finish(ctx, current)
	return nil
}

// finish waits for the latest change, and reports whether the sequence may go on.
func (r *SequenceRun) finish(ctx context.Context, run Run) bool {
	defer run.Abandon() // a drain that has timed out, say, still has goroutines that evict
	if run.Wait(ctx) != nil || ctx.Err() != nil {
		return false
	}
	if run.Record().Failure != "" || run.Result().Err != nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	step := &r.steps[len(r.steps)-1]
	step.Succeeded = true
	step.Ended = time.Since(r.start)
	return true
}

// begun returns the changes that have been started. There is always at least one.
func (r *SequenceRun) begun() ([]Run, []Step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.runs), slices.Clone(r.steps)
}

// Steps returns a step for each change that has been started.
func (r *SequenceRun) Steps() []Step {
	_, steps := r.begun()
	return steps
}

// Poll implements Run. The start of a change counts as work, so that the cluster gets time to react to it.
func (r *SequenceRun) Poll() Activity {
	running := r.Running()
	runs, _ := r.begun()
	var activity Activity
	removed := false
	for _, run := range runs {
		activity = run.Poll()
		removed = removed || activity.Removed
	}
	activity.Removed = removed
	activity.Waiting = running && !activity.OnWallClock
	activity.Busy = activity.Busy || len(runs) > r.polledSteps
	r.polledSteps = len(runs)
	return activity
}

// KeepWaiting implements Run by asking the latest change.
func (r *SequenceRun) KeepWaiting(cluster ClusterState) bool {
	runs, _ := r.begun()
	latestWaits := runs[len(runs)-1].KeepWaiting(cluster)
	return latestWaits || len(runs) > r.polledSteps
}

// Record implements Run. The record is Running for as long as a change remains to be made.
func (r *SequenceRun) Record() Record {
	runs, _ := r.begun()
	var records []Record
	for _, run := range runs {
		records = append(records, run.Record())
	}
	record := Join(records...)
	if record.Failure == "" && len(runs) < len(r.changes) {
		record.Running = true
	}
	return record
}

// Result implements Run. Its Command has only the changes that were started.
func (r *SequenceRun) Result() Result {
	all := Result{Err: r.Err()}
	var commands []string
	runs, steps := r.begun()
	for i, run := range runs {
		result := run.Result()
		commands = append(commands, result.Command)
		all.add(result, steps[i].Began)
	}
	all.Command = strings.Join(commands, " && ")
	return all
}

// add takes in the result of a change that began so long after the start of the sequence.
func (r *Result) add(next Result, began time.Duration) {
	r.Output += next.Output
	if r.Err == nil {
		r.Err = next.Err
	}
	if next.Drain != nil {
		drain := *next.Drain
		drain.Began += began
		r.Drain = &drain
	}
	for _, turn := range next.Turns {
		turn.At += report.Duration(began)
		r.Turns = append(r.Turns, turn)
	}
	r.NodeChanges = append(r.NodeChanges, next.NodeChanges...)
	r.NodesMissed = cmp.Or(next.NodesMissed, r.NodesMissed)
	r.Faults = append(r.Faults, next.Faults...)
	r.BlindSpots = append(r.BlindSpots, next.BlindSpots...)
	r.Assumptions = append(r.Assumptions, next.Assumptions...)
}
