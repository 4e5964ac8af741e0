package server

import (
	"fmt"
	"io"
	"runtime/pprof"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/twin"
)

// pulse shows the twin's clock to goroutines outside it.
type pulse struct {
	now   atomic.Int64
	phase atomic.Pointer[phase]
	// held counts those who hold the clock on purpose, for a time that the parent bounds.
	held atomic.Int32
}

type phase struct {
	name  string
	since time.Time
}

// beat runs on the twin's clock.
func (p *pulse) beat() {
	for ; ; time.Sleep(time.Second) {
		p.show()
	}
}

func (p *pulse) show() { p.now.Store(time.Now().UnixNano()) }

func (p *pulse) announce(name string) { p.phase.Store(&phase{name, time.Now()}) }

// limits says when a clock that stands still is frozen. They count the
// watchdog's own ticks, so a suspended process does not look frozen on waking.
type limits struct {
	tick time.Duration
	// idle is for a process that does no work either: a goroutine waits for a
	// lock or a socket, which the clock does not count as waiting.
	idle int
	// busy is for one that spins.
	busy int
}

var defaultLimits = limits{tick: 100 * time.Millisecond, idle: 50, busy: 1800}

// idleShare is the part of one CPU below which a process does no work. The watchdog's own is less.
const idleShare = 0.01

// watch reports progress until the clock freezes. It then writes every
// goroutine's stack to stacks and calls frozen.
func watch(p *pulse, l limits, stacks io.Writer, progress func(twin.Progress), frozen func(reason string)) {
	var seen int64
	var still int
	var cpu []time.Duration // at each tick since the clock last moved
	for range time.Tick(l.tick) {
		if now := p.now.Load(); now != seen || p.held.Load() > 0 {
			seen, still, cpu = now, 0, cpu[:0]
			if current := p.phase.Load(); current != nil {
				progress(twin.Progress{Phase: current.name, Played: max(0, time.Unix(0, now).Sub(current.since))})
			}
		}
		still, cpu = still+1, append(cpu, cpuTime())
		idle := still > l.idle && float64(cpu[still-1]-cpu[still-1-l.idle]) < idleShare*float64(time.Duration(l.idle)*l.tick)
		if idle || still > l.busy {
			_ = pprof.Lookup("goroutine").WriteTo(stacks, 2)
			frozen(fmt.Sprintf("the twin's clock froze (it stood still for %s)", time.Duration(still-1)*l.tick))
			return
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for one's own process
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
