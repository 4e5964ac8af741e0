package change

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestATaskHasItsErrorOnlyOnceItHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := errors.New("it failed")
		task := Go(t.Context(), func(context.Context) error {
			time.Sleep(time.Minute)
			return failure
		})

		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := task.Wait(impatient); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a wait that timed out returned %v", err)
		}
		if !task.Running() || task.Err() != nil {
			t.Errorf("before the end: running is %t, and the error is %v", task.Running(), task.Err())
		}

		if err := task.Wait(t.Context()); err != nil {
			t.Errorf("a wait for work that failed returned %v, want nil", err)
		}
		<-task.Done()
		if task.Running() || !errors.Is(task.Err(), failure) {
			t.Errorf("after the end: running is %t, and the error is %v", task.Running(), task.Err())
		}
	})
}

func TestATaskIsCancelledByAbandonOrByItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sleepLong := func(ctx context.Context) error { return Sleep(ctx, time.Hour) }
		ctx, cancel := context.WithCancel(t.Context())
		abandoned := Go(t.Context(), sleepLong)
		cancelled := Go(ctx, sleepLong)
		undisturbed := Go(t.Context(), sleepLong)

		abandoned.Abandon()
		abandoned.Abandon()
		cancel()
		<-undisturbed.Done()

		if !errors.Is(abandoned.Err(), context.Canceled) || !errors.Is(cancelled.Err(), context.Canceled) {
			t.Errorf("the tasks ended with %v and %v", abandoned.Err(), cancelled.Err())
		}
		if err := undisturbed.Err(); err != nil {
			t.Errorf("the undisturbed task ended with %v", err)
		}
	})
}
