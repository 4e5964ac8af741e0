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
