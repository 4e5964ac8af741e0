package kube

import (
	"context"
	"time"
)

// Sleep waits until d has passed or ctx has ended, and returns the error of ctx.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
