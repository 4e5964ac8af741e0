// Package wake rouses a goroutine: when there is something to look at, or after a time.
package wake

import (
	"context"
	"time"
)

// Up leaves word on a channel with room for one. It never blocks, and calls do not add up.
func Up(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// After returns when d has passed, or with its error when ctx ends.
func After(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Unless returns the result of work, unless ctx ends first. That is for work that cannot be stopped, such as reading a pipe.
func Unless[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := work()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

// Pending reports whether a channel is yet to be closed.
func Pending(done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	default:
		return true
	}
}
