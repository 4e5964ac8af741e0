package imageprogram

import (
	"context"
	"sync"
	"time"
)

const (
	// windowSeconds is the time over which the use of the CPU is averaged. It is the period of metrics-server.
	windowSeconds = 15
	// maxBacklog is the longest that a request waits for the CPU. A server that is further behind turns it away.
	maxBacklog = time.Minute
)

// CPU is the processor time of one container, which its requests queue for. It is safe for concurrent use.
type CPU struct {
	mu sync.Mutex
	// limit is in thousandths of a core. Zero means no limit.
	limit int64
	// paidUntil is when the limit will have allowed all the work that has been taken on.
	paidUntil time.Time
	// spent has the work that was finished in each of the last seconds, by the Unix time.
	spent map[int64]time.Duration
}

// SetLimit sets how many thousandths of a core the container may use.
func (c *CPU) SetLimit(milliCPU int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit = milliCPU
}

// spend waits until some work is done, and reports whether it was. The work takes one core, and takes longer if the
// container is at its limit.
func (c *CPU) spend(ctx context.Context, work time.Duration) bool {
	done, accepted := c.schedule(work)
	if !accepted {
		return false
	}
	select {
	case <-time.After(time.Until(done)):
	case <-ctx.Done():
		return false
	}
	c.record(work)
	return true
}

// schedule returns when some work will be done. A container that has been idle is not throttled at first.
func (c *CPU) schedule(work time.Duration) (done time.Time, accepted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	done = time.Now().Add(work)
	if c.limit == 0 {
		return done, true
	}
	if time.Until(c.paidUntil) > maxBacklog {
		return done, false
	}
	if allowed := c.paidUntil.Add(work * 1000 / time.Duration(c.limit)); allowed.After(done) {
		done = allowed
	}
	c.paidUntil = done
	return done, true
}

func (c *CPU) record(work time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now().Unix()
	if c.spent == nil {
		c.spent = map[int64]time.Duration{}
	}
	c.spent[now] += work
	for second := range c.spent {
		if second < now-windowSeconds {
			delete(c.spent, second)
		}
	}
}

// MilliCPU returns the average use over the last whole seconds, in thousandths of a core.
func (c *CPU) MilliCPU() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	var total time.Duration
	now := time.Now().Unix()
	for second := now - windowSeconds; second < now; second++ {
		total += c.spent[second]
	}
	return total.Milliseconds() / windowSeconds
}
