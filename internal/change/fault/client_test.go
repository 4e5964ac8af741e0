package fault

import (
	"context"
	"errors"
	"testing"
	"time"
)

type stopwatch struct {
	Environment
	passed time.Duration
}

func (s *stopwatch) Wait(_ context.Context, d time.Duration) error {
	s.passed += d
	return nil
}

func TestUntilCountsTheWaitsWithinATry(t *testing.T) {
	const patience, within = time.Minute, 15 * time.Second
	clock, never := &stopwatch{}, errors.New("never")
	c := &Client{Environment: clock}
	err := c.Retry(t.Context(), patience, func() error { return c.Retry(t.Context(), within, func() error { return never }) })
	if !errors.Is(err, never) || clock.passed < patience || clock.passed > patience+within {
		t.Errorf("got %v after %s", err, clock.passed)
	}
}
