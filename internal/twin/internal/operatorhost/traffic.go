package operatorhost

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// wallTime is a reading of the machine's monotonic clock. The package time would give the twin's.
type wallTime time.Duration

func wallNow() wallTime {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every system has this clock
	return wallTime(now.Nano())
}

func (t wallTime) age() time.Duration { return time.Duration(wallNow() - t) }

const (
	// After a request, an operator may pause on the wall clock before its next. It does so for shortPause to get over a
	// conflict, and for longPause while its caches fill, or while client-go's default rate limit holds it back.
	shortPause = 20 * time.Millisecond
	longPause  = 220 * time.Millisecond
	// watchStart is the cluster time that a new watch may need for its first events.
	watchStart = 250 * time.Millisecond
)

// traffic is what passes between the twin and the programs, as far as it bears on the clock.
type traffic struct {
	// wake is raised whenever the clock may have to be held.
	wake chan struct{}

	mu    sync.Mutex
	state trafficState
	// lastAnswer is when a request was last answered, and stirsThen the count of stirs after that.
	lastAnswer wallTime
	stirsThen  int
}

// trafficState is the traffic at one moment.
type trafficState struct {
	// requests counts the programs' requests that have not been answered. webhooks and probes count the calls to the
	// programs, and waiters the goroutines that wait for them on the wall clock.
	requests, webhooks, probes, waiters int
	// stirs counts all that may have given a program work.
	stirs int
	// statusWrites and objectWrites count the programs' writes.
	statusWrites, objectWrites int
	// idleTime is the wall-clock time for which the programs have been watched, and found idle.
	idleTime time.Duration
	// pausesUntil is how long a program that is idle may only be pausing.
	pausesUntil wallTime
	// watchesStartUntil is the cluster time by which each new watch has its first events.
	watchesStartUntil time.Time
}

// needsClusterTime reports whether some program waits for an answer that may take cluster time.
func (s trafficState) needsClusterTime() bool {
	return s.requests > 0 || time.Now().Before(s.watchesStartUntil)
}

func (t *traffic) now() trafficState {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state
}

// update changes the state, and wakes the goroutine that paces the clock.
func (t *traffic) update(change func(*trafficState)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.state)
	raise(t.wake)
}

// stir says that a program may have been given work.
func (t *traffic) stir() { t.update(func(s *trafficState) { s.stirs++ }) }

// expectMore says that a program is about to go on, after a pause.
func (t *traffic) expectMore() { t.update(func(s *trafficState) { s.mayPause(longPause) }) }

func (s *trafficState) mayPause(pause time.Duration) {
	s.stirs++
	s.pausesUntil = max(s.pausesUntil, wallNow()+wallTime(pause))
}

// beginRequest notes a request, and returns the function to call when it has been answered. That may be called twice.
func (t *traffic) beginRequest(q *apiRequest) (answered func()) {
	pause := shortPause
	t.update(func(s *trafficState) {
		s.requests++
		// A rate limit shows as a request a moment after the last, with at most the event of that one in between.
		gap := t.lastAnswer.age()
		isHeldBack := gap > 2*shortPause && gap < 2*longPause && s.stirs <= t.stirsThen+1
		if q.Verb == "watch" || isHeldBack {
			pause = longPause
		}
	})
	return sync.OnceFunc(func() {
		t.update(func(s *trafficState) {
			s.requests--
			if q.Verb == "watch" {
				s.watchesStartUntil = time.Now().Add(watchStart)
			}
			if !q.isAboutLease() { // a leader renews its Lease for ever
				s.mayPause(pause)
				t.lastAnswer, t.stirsThen = wallNow(), s.stirs
			}
		})
	})
}

// beginCall notes a call to a program, and returns the function to call when it is over.
func (t *traffic) beginCall(isProbe bool) (end func()) {
	if isProbe {
		return t.count(&t.state.probes)
	}
	return t.count(&t.state.webhooks)
}

// beginWait has the clock keep to the wall clock until end is called.
func (t *traffic) beginWait() (end func()) { return t.count(&t.state.waiters) }

// count adds one to a counter of the state, until end is called.
func (t *traffic) count(counter *int) (end func()) {
	t.update(func(*trafficState) { *counter++ })
	return func() { t.update(func(*trafficState) { *counter-- }) }
}

func (t *traffic) addIdleTime(length time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state.idleTime += length
}

func (t *traffic) noteWrite(isStatus bool) {
	t.update(func(s *trafficState) {
		if isStatus {
			s.statusWrites++
		} else {
			s.objectWrites++
		}
	})
}
