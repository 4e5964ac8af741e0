package plan

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
)

// Journal is told of each write before and after it is made. If a call fails, the run ends.
// A drain counts as the step after the last.
type Journal interface {
	// Sending is called before a step's request is sent.
	Sending(step int) error
	// Sent gives the edit as it really was, or nil if the server refused the step.
	// It is not called if the request may or may not have taken effect.
	Sent(step int, edit *Edit) error
}

// RunOptions says where a plan is run, and who is told of it.
type RunOptions struct {
	// Config must have a Transport.
	Config   *rest.Config
	Observer *observe.Observer
	// InTwin is set for a rehearsal. A twin's objects have other UIDs than the plan's, and no operator runs there.
	InTwin bool
	// Journal may be nil.
	Journal Journal
	// Say is told what is being done. It may be nil.
	Say func(string)
}

// Run is a plan that has been started.
type Run struct {
	options  RunOptions
	plan     Plan
	recorder *change.Recorder
	client   Client
	typed    kubernetes.Interface
	// unrecorded writes managedFields and the last-applied annotation, which are not part of the change.
	unrecorded Client
	cancel     context.CancelFunc

	// written has each object as the latest step on it has left it.
	written map[Target]*unstructured.Unstructured

	stepsSent atomic.Bool
	done      chan struct{}
	err       error // set before done is closed

	mu sync.Mutex
	// waits has what a drain is waiting for, by workload.
	waits map[kube.Ref]string
}

// Start sends p's steps in order, in the background, and stops at the first that fails. Earlier steps stay in place.
// If the cluster no longer matches the plan, the run writes nothing and ends with ErrStale.
func Start(ctx context.Context, p Plan, options RunOptions) (*Run, error) {
	r := &Run{
		options: options,
		plan:    p,
		written: map[Target]*unstructured.Unstructured{},
		done:    make(chan struct{}),
		waits:   map[kube.Ref]string{},
	}
	if err := r.connect(); err != nil {
		return nil, err
	}
	ctx, r.cancel = context.WithCancel(ctx)
	go func() {
		defer close(r.done)
		r.err = r.perform(ctx)
	}()
	return r, nil
}

func (r *Run) connect() (err error) {
	r.recorder, err = change.NewRecorder(r.options.Config)
	if err != nil {
		return err
	}
	config := rest.CopyConfig(r.options.Config)
	config.UserAgent = kube.KubectlAgent
	config.ContentType = runtime.ContentTypeJSON
	r.unrecorded, err = NewClient(config)
	if err != nil {
		return err
	}
	config.Transport = r.recorder
	r.client, err = NewClient(config)
	if err != nil {
		return err
	}
	r.typed, err = kubernetes.NewForConfig(config)
	return err
}

func (r *Run) perform(ctx context.Context) error {
	if !r.options.InTwin {
		if err := r.client.CheckAllCurrent(ctx, r.plan); err != nil {
			return err
		}
	}
	for i, s := range r.plan.Steps {
		err := r.performStep(ctx, i, s)
		if err == nil {
			continue
		}
		// The earlier steps stay in place, and so their stuck pods must still go.
		notWritten := IsRefusal(err) || errors.Is(err, ErrStale)
		if r.plan.RemoveStuckPods && i > 0 && notWritten {
			return errors.Join(err, r.removeStuckPods(ctx))
		}
		return err
	}
	r.stepsSent.Store(true)
	switch {
	case r.plan.Drain != nil:
		return r.drain(ctx)
	case r.plan.RemoveStuckPods:
		return r.removeStuckPods(ctx)
	}
	return nil
}

func (r *Run) journalSending(step int) error {
	if r.options.Journal == nil {
		return nil
	}
	return journalError(r.options.Journal.Sending(step))
}

func (r *Run) journalSent(step int, edit *Edit) error {
	if r.options.Journal == nil {
		return nil
	}
	return journalError(r.options.Journal.Sent(step, edit))
}

func journalError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keeping what undo needs: %w", err)
}

func (r *Run) say(format string, args ...any) {
	if r.options.Say != nil {
		r.options.Say(fmt.Sprintf(format, args...))
	}
}

// Running reports whether the run has yet to end.
func (r *Run) Running() bool {
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}

// Sending reports whether steps are still to be sent, so that the cluster is in a state that nobody asked for.
func (r *Run) Sending() bool { return r.Running() && !r.stepsSent.Load() }

// Wait returns the run's error once it has ended. The error may quote a Secret's value; Record has it masked.
func (r *Run) Wait() error {
	<-r.done
	return r.err
}

// Abandon ends the run. The steps that have been sent stay in place.
func (r *Run) Abandon() { r.cancel() }

// Record returns the requests that the run has made so far, and its status.
func (r *Run) Record() change.Record {
	clean := r.recorder.MessageMasker()
	status := change.Status{Running: r.Running(), Awaits: r.awaits()}
	record := change.NewRecord(r.plan.Intent, r.recorder.Requests(clean)...)
	record.Status = status
	if !record.Running && r.err != nil {
		record.Failure = clean(r.err.Error())
	}
	return record
}

// Removed reports whether the run has deleted or evicted anything.
func (r *Run) Removed() bool { return r.recorder.Removed() }
