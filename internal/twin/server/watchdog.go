package server

import (
	"io"
	"runtime/pprof"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/twin"
)

// heartbeat shows the twin's clock to the watchdog, which stands outside it. Its methods are called on that clock.
type heartbeat struct {
	// now is the twin's time at the last beat, in Unix nanoseconds.
	now atomic.Int64
	// phase is nil while there is no progress to report.
	phase atomic.Pointer[phase]
	// holders counts the goroutines that hold the clock on purpose, for a time that the parent bounds.
	holders atomic.Int32
}

// phase is what the twin is doing, and since which cluster time.
type phase struct {
	name  string
	since time.Time
}

// run beats once in each second of cluster time, and never returns.
func (h *heartbeat) run() {
	for {
		h.beat()
		time.Sleep(time.Second)
	}
}

func (h *heartbeat) beat()                { h.now.Store(time.Now().UnixNano()) }
func (h *heartbeat) setPhase(name string) { h.phase.Store(&phase{name: name, since: time.Now()}) }
func (h *heartbeat) clearPhase()          { h.phase.Store(nil) }

// hold tells the watchdog that the clock stands still on purpose, until release is called.
func (h *heartbeat) hold() (release func()) {
	h.holders.Add(1)
	return func() { h.holders.Add(-1) }
}

// watchdog says when a clock that stands still is frozen. It counts its own ticks and not time, so that a process
// that was suspended does not look frozen when it wakes.
type watchdog struct {
	tick time.Duration
	// idleTicks is the limit for a process that does no work either. In it a goroutine waits for a lock or a socket,
	// which the clock does not count as waiting.
	idleTicks int
	// busyTicks is the limit for a process that spins.
	busyTicks int
}

var defaultWatchdog = watchdog{tick: 100 * time.Millisecond, idleTicks: 50, busyTicks: 1800}

// idleShare is the part of one CPU below which a process does no work. The watchdog itself uses less.
const idleShare = 0.01

// watch reports progress until the clock freezes. It then writes every goroutine's stack to stacks, and returns the
// twin's failure.
func (w watchdog) watch(h *heartbeat, stacks io.Writer, report func(twin.Progress)) error {
	var lastBeat int64
	var cpuTimes []time.Duration // the process's CPU time at each tick since the clock last moved
	ticker := time.NewTicker(w.tick)
	defer ticker.Stop()
	for !w.isFrozen(cpuTimes) {
		<-ticker.C
		now := h.now.Load()
		if now != lastBeat || h.holders.Load() > 0 {
			lastBeat = now
			cpuTimes = cpuTimes[:0]
			if current := h.phase.Load(); current != nil {
				played := max(0, time.Unix(0, now).Sub(current.since))
				report(twin.Progress{Phase: current.name, Played: played})
			}
		}
		cpuTimes = append(cpuTimes, cpuTime())
	}
	_ = pprof.Lookup("goroutine").WriteTo(stacks, 2)
	standstill := (time.Duration(len(cpuTimes)-1) * w.tick).String()
	if current := h.phase.Load(); current != nil {
		standstill += " while " + current.name
	}
	return internalError("the twin's clock froze (it stood still for %s)", standstill)
}

// isFrozen takes the process's CPU time at each tick since the clock last moved.
func (w watchdog) isFrozen(cpuTimes []time.Duration) bool {
	ticks := len(cpuTimes)
	if ticks > w.busyTicks {
		return true
	}
	if ticks <= w.idleTicks {
		return false
	}
	used := cpuTimes[ticks-1] - cpuTimes[ticks-1-w.idleTicks]
	elapsed := time.Duration(w.idleTicks) * w.tick
	return float64(used) < idleShare*float64(elapsed)
}

// cpuTime returns the CPU time that this process has used.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for the caller's own process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
