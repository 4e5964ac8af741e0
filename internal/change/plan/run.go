package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/wake"
)

// Journal is told of each write before and after it is made. If it fails, the run ends.
// A drain counts as the step after the last.
type Journal interface {
	Sending(step int) error
	// Sent gives the edit as it really was, or nil if the server refused it. It is not called while that is in doubt.
	Sent(step int, edit *Edit) error
}

// Stage is where a plan is run.
type Stage struct {
	// Config must have a Transport.
	Config   *rest.Config
	Observer *observe.Observer
	// Twin is set for a rehearsal, whose objects are not the very ones of the plan, and in which no operator runs.
	Twin bool
	// Journal may be nil. Say is told what is being done.
	Journal Journal
	Say     func(string)
}

// Run is a plan that has been started.
type Run struct {
	Stage
	plan     Plan
	recorder *change.Recorder
	client   Client
	// unrecorded is for writes to an object's bookkeeping, which are no part of the change.
	unrecorded Client
	typed      kubernetes.Interface
	cancel     context.CancelFunc

	// written has each object as the latest step on it has left it.
	written map[Target]*unstructured.Unstructured

	stepsSent atomic.Bool
	done      chan struct{}
	err       error // set before done is closed

	mu sync.Mutex
	// awaited has what a drain is waiting for, by workload.
	awaited map[kube.Ref]string
}

// Start sends p's steps in order, and stops at the first that fails. Those before it stay in place.
// If the cluster no longer matches the plan, it writes nothing and ends with ErrStale.
func Start(ctx context.Context, p Plan, stage Stage) (r *Run, err error) {
	r = &Run{Stage: stage, plan: p, done: make(chan struct{}), awaited: map[kube.Ref]string{}, written: map[Target]*unstructured.Unstructured{}}
	if r.recorder, err = change.NewRecorder(stage.Config); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(stage.Config)
	config.UserAgent, config.ContentType = kube.KubectlAgent, runtime.ContentTypeJSON
	if r.unrecorded, err = NewClient(config); err != nil {
		return nil, err
	}
	config.Transport = r.recorder
	if r.client, err = NewClient(config); err != nil {
		return nil, err
	}
	if r.typed, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	ctx, r.cancel = context.WithCancel(ctx)
	go func() {
		defer close(r.done)
		r.err = r.perform(ctx)
	}()
	return r, nil
}

func (r *Run) perform(ctx context.Context) error {
	if err := r.recheck(ctx); err != nil {
		return err
	}
	for i, s := range r.plan.Steps {
		err := r.step(ctx, i, s)
		if r.plan.Tidy && i > 0 && (IsRefusal(err) || errors.Is(err, ErrStale)) { // the earlier steps stay in place
			return errors.Join(err, r.tidy(ctx))
		}
		if err != nil {
			return err
		}
	}
	r.stepsSent.Store(true)
	switch {
	case r.plan.Drain != nil:
		return r.drain(ctx)
	case r.plan.Tidy:
		return r.tidy(ctx)
	}
	return nil
}

// isFirst reports whether no earlier step is about the same target.
func (r *Run) isFirst(step int) bool {
	return slices.IndexFunc(r.plan.Steps, func(s Step) bool { return s.Target == r.plan.Steps[step].Target }) == step
}

func (r *Run) recheck(ctx context.Context) error {
	var stale []error
	for i, s := range r.plan.Steps {
		if r.Twin || !r.isFirst(i) {
			continue
		}
		now, err := r.client.Get(ctx, s.Target)
		if err != nil {
			return err
		}
		stale = append(stale, r.client.checkCurrent(ctx, s, now))
	}
	return errors.Join(stale...)
}

const (
	// retryPause and retries bound the wait for what an earlier step set going, such as a new namespace's ServiceAccount.
	retryPause, retries = 250 * time.Millisecond, 40
	// goneTimeout is kubectl's for an object that is to be replaced.
	goneTimeout = 5 * time.Minute
)

func (r *Run) step(ctx context.Context, i int, s Step) error {
	if s.Before == nil && !r.isFirst(i) {
		if err := wait.PollUntilContextTimeout(ctx, time.Second, goneTimeout, true, func(ctx context.Context) (bool, error) {
			old, err := r.client.Get(ctx, s.Target)
			return old == nil, err
		}); err != nil {
			return fmt.Errorf("waiting for the old %s to go: %w", s.Object, err)
		}
	}
	for try := 0; ; try++ {
		edit, err := r.attempt(ctx, i, s)
		early := s.Unchecked && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err))
		// A controller may write an object's status between the look at it and the write.
		raced := isRace(err)
		switch {
		case err == nil:
			if r.isFirst(i) || edit.Action() != report.Updated {
				r.say("%s %s", edit.Action(), s.Object)
			}
			r.written[s.Target] = edit.After
			return r.restoreOwners(ctx, s, edit)
		case try == retries || !early && !raced:
			return err
		case early:
			time.Sleep(retryPause)
		}
	}
}

// attempt makes a write hang on the very version of the object that was last compared with the plan.
func (r *Run) attempt(ctx context.Context, i int, s Step) (Edit, error) {
	edit := s.Edit
	now, err := r.current(ctx, i, s)
	if err != nil {
		return edit, err
	}
	if s.Before != nil {
		edit.Before = cmp.Or(now, s.Before)
	}
	pinned := s
	if !r.appliesOverAnything(s) {
		if pinned, err = s.pinnedTo(edit.Before); err != nil {
			return edit, err
		}
	}
	if err := r.note(func(j Journal) error { return j.Sending(i) }); err != nil {
		return edit, err
	}
	answer, _, err := r.client.send(ctx, pinned)
	switch {
	case s.After == nil && apierrors.IsNotFound(err):
	case IsRefusal(err):
		return edit, errors.Join(err, r.note(func(j Journal) error { return j.Sent(i, nil) }))
	case err != nil:
		return edit, err
	case s.After != nil:
		edit.After, err = r.unrecorded.unpinLastApplied(ctx, s, answer)
		if err != nil {
			return edit, err
		}
	}
	return edit, r.note(func(j Journal) error { return j.Sent(i, &edit) })
}

// current returns a step's object as it is now, or ErrStale if the step would no longer do what the plan showed.
func (r *Run) current(ctx context.Context, i int, s Step) (*unstructured.Unstructured, error) {
	now, err := r.client.Get(ctx, s.Target)
	// An object may go with one that was deleted before it.
	alreadyGone := s.Action() == report.Deleted && now == nil
	if err != nil || r.Twin || alreadyGone || r.appliesOverAnything(s) {
		return now, err
	}
	if !r.isFirst(i) { // it follows on what the earlier step has left, which may no longer be what the command chose
		s.Before, s.Selector, s.NamesVersion = r.written[s.Target], "", false
		if s.Action() == report.Updated {
			s.After = s.Before
		}
	}
	return now, r.client.checkCurrent(ctx, s, now)
}

// restoreOwners gives the object of a step that has been made the field managers that the step asks for.
func (r *Run) restoreOwners(ctx context.Context, s Step, made Edit) error {
	if len(s.Owners) == 0 {
		return nil
	}
	owners := s.Owners
	if s.Before != nil {
		owners = Handover{From: s.Before.GetManagedFields(), To: owners}.On(made.Before.GetManagedFields())
	}
	return r.unrecorded.handOver(ctx, s.Target, Handover{From: made.After.GetManagedFields(), To: owners})
}

// appliesOverAnything reports whether a server-side apply may meet an object that the plan knows nothing of: one that a twin
// has assumed, or one that a controller makes on the heels of an earlier step, such as a new namespace's ServiceAccount.
func (r *Run) appliesOverAnything(s Step) bool {
	return s.isApply() && !s.NamesVersion && (r.Twin || s.Unchecked)
}

func (r *Run) note(tell func(Journal) error) error {
	if r.Journal == nil {
		return nil
	}
	if err := tell(r.Journal); err != nil {
		return fmt.Errorf("keeping what undo needs: %w", err)
	}
	return nil
}

func (r *Run) say(format string, args ...any) {
	if r.Say != nil {
		r.Say(fmt.Sprintf(format, args...))
	}
}

// Running reports whether the run has yet to end.
func (r *Run) Running() bool { return wake.Pending(r.done) }

// Sending reports whether steps are still to be sent, so that the cluster is in a state that nobody asked for.
func (r *Run) Sending() bool { return r.Running() && !r.stepsSent.Load() }

// Wait returns the run's error once it has ended. Its text may hold a Secret's value; that in the Record does not.
func (r *Run) Wait() error {
	<-r.done
	return r.err
}

// Abandon ends the run.
func (r *Run) Abandon() { r.cancel() }

// Record returns what has been asked for so far.
func (r *Run) Record() change.Record {
	clean := r.recorder.Cleaner()
	status := change.Status{Running: r.Running(), Awaits: r.awaits()}
	record := change.NewRecord(r.plan.Intent, r.recorder.Requests(clean)...)
	record.Status = status
	if !record.Running && r.err != nil {
		record.Failure = clean(r.err.Error())
	}
	return record
}

// Removed reports whether anything has been deleted or evicted.
func (r *Run) Removed() bool { return r.recorder.Removed() }
