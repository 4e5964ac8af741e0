package change

import (
	"context"
	"time"
)

// Task is work that runs in the background. A Run embeds one to get its Wait, KeepWaiting and Abandon.
type Task struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
}

// Go calls work in a goroutine. The context of work ends with ctx, or when the task is abandoned.
func Go(ctx context.Context, work func(context.Context) error) *Task {
	ctx, cancel := context.WithCancel(ctx)
	t := &Task{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		t.err = work(ctx)
	}()
	return t
}

// Done returns a channel that is closed when the work has returned.
func (t *Task) Done() <-chan struct{} { return t.done }

// Running reports whether the work has yet to return.
func (t *Task) Running() bool {
	select {
	case <-t.done:
		return false
	default:
		return true
	}
}

// Wait returns nil when the work has returned, or the error of ctx if that ends first.
func (t *Task) Wait(ctx context.Context) error {
	select {
	case <-t.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Err returns the error of the work. It is nil while that runs.
func (t *Task) Err() error {
	if t.Running() {
		return nil
	}
	return t.err
}

// KeepWaiting returns false: work on the cluster's clock has nothing to wait for once the cluster is at rest.
func (*Task) KeepWaiting(ClusterState) bool { return false }

// Abandon cancels the context of the work.
func (t *Task) Abandon() { t.cancel() }

// Sleep returns nil after d, or the error of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
