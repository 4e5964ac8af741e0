package shell

import (
	"math"
	"sync"
	"time"
)

// Work takes no time on a virtual clock, so a process that never waited would
// stop that clock for good. Instead it may do only so much in each second, and
// is busy for the rest. A unit of work is a statement, or a small read or write.
const (
	unitsPerSecond = 20_000
	bytesPerUnit   = 256
	// A new process is given a copy of the variables.
	variablesPerUnit = 32
	// After it has been busy for longestSprint it is slowed down, to cost next to nothing.
	maxBusySeconds          = 20
	throttledUnitsPerSecond = 200
)

// meter follows the work of a process, and of those that it waits for.
type meter struct {
	mu        sync.Mutex
	since     time.Time
	units     int
	busyUntil time.Time
	// busySeconds counts the busy seconds in a row.
	busySeconds int
}

// add reports whether this second's work is used up. What is beyond the slow pace comes out of the pool.
// When that has none left the process is slowed down at once, so that many busy processes cost no more than a few.
func (m *meter) add(units int, pool *Pool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.since) >= time.Second {
		if m.since, m.units = time.Now(), 0; time.Since(m.busyUntil) >= time.Second {
			m.busySeconds = 0
		}
	}
	m.units += units
	if fast := min(units, m.units-throttledUnitsPerSecond); fast > 0 && m.busySeconds < maxBusySeconds && !pool.allowsWork(fast) {
		m.busySeconds = maxBusySeconds
	}
	return m.units >= unitsPerSecond || m.busySeconds >= maxBusySeconds && m.units >= throttledUnitsPerSecond
}

func (m *meter) markBusy(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.busyUntil, m.busySeconds = time.Now().Add(d), m.busySeconds+1
}

func (m *meter) isBusy() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !time.Now().After(m.busyUntil)
}

func (m *meter) isThrottled() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.busySeconds >= maxBusySeconds
}

func (p *Process) work(units int) {
	if p.meter.add(units, p.system.Pool) {
		p.burnSecond()
	}
}

// Now is the time, for a program that tells it to a script.
func (p *Process) Now() time.Time {
	p.job.clockReads.Add(1)
	return time.Now()
}

// Forever is a sleep that does not end.
const Forever time.Duration = math.MaxInt64

// burnSecond keeps one core busy for a second. If the process is killed meanwhile, whatever it does next finds that out.
func (p *Process) burnSecond() {
	p.meter.markBusy(time.Second)
	_ = p.sleep(time.Second, p.idle || p.meter.isThrottled())
}

// Spin keeps one core busy until the process is killed.
func (p *Process) Spin() error {
	p.meter.markBusy(100 * 365 * 24 * time.Hour)
	return p.sleep(Forever, true)
}

// Sleep fails if the process is killed first.
func (p *Process) Sleep(d time.Duration) error { return p.sleep(d, p.idle) }

// SleepIdle is Sleep for a program that will only do the same again afterwards.
func (p *Process) SleepIdle(d time.Duration) error { return p.sleep(d, true) }

func (p *Process) sleep(d time.Duration, idle bool) error {
	var due <-chan time.Time
	cancel := func() {}
	if d != Forever {
		if due = time.After(d); !idle {
			cancel = p.system.addWakeUp(time.Now().Add(d))
		}
	}
	select {
	case <-due:
	case <-p.ctx.Done():
		cancel()
	}
	return p.ctx.Err()
}
