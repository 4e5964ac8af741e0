package vfs

import "testing"

func TestLimitersShareOnlyWhatIsBeyondTheirOwn(t *testing.T) {
	shared := &MemoryLimiter{Limit: 100}
	a := &MemoryLimiter{Limit: 120, Shared: shared, Unshared: 10}
	b := &MemoryLimiter{Limit: 120, Shared: shared, Unshared: 10}
	for i, step := range []struct {
		limiter *MemoryLimiter
		bytes   int64
		taken   bool
		shared  int64
	}{
		{a, 121, false, 0},
		{a, 110, true, 100},
		{b, 10, true, 100},
		{b, 1, false, 100},
		{a, -105, true, 0},
		{b, 1, true, 1},
	} {
		taken := step.limiter.Take(step.bytes)
		if taken != step.taken || shared.Held() != step.shared {
			t.Errorf("step %d: taken is %t, and %d bytes are shared", i, taken, shared.Held())
		}
	}
}
