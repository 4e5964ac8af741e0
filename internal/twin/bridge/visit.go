package bridge

import (
	"net/http"
	"sync"
	"time"
)

// All of these are on the wall clock.
const (
	// afterWrite is how long a client that also watches may take between two writes.
	afterWrite = 300 * time.Millisecond
	// silence is longer than a script takes to start its next command.
	silence = 1500 * time.Millisecond
	// pollPeriod is longer than kubectl and Helm leave between two tries.
	pollPeriod = 6 * time.Second
)

// Visit is what clients have done so far.
type Visit struct {
	// Requests counts them all, and Writes those that asked for a change and were not refused.
	Requests, Writes int
	// Waiting is set while a client watches, has a stream open, or asks the same thing again and again.
	Waiting bool
	// Idle is set if it is waiting, or has gone silent.
	Idle bool
	// SinceWrite is the wall-clock time since the last write, or else since the first request.
	SinceWrite time.Duration
}

// Visit returns what clients have done so far.
func (d *Doorway) Visit() Visit { return d.visit.look(d.now()) }

type visit struct {
	mu                               sync.Mutex
	requests, writes, busy, watches  int
	lastRequest, lastWrite, repeated time.Duration
	// asked has when each request was first made since the last write.
	asked map[string]time.Duration
}

// begin notes a request, and returns the function to call when it is over.
func (v *visit) begin(r *http.Request, now time.Duration) (end func(status int, now time.Duration)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.requests++; v.requests == 1 {
		v.lastWrite, v.asked = now, map[string]time.Duration{}
	}
	open, key := &v.busy, r.Method+" "+r.URL.RequestURI()
	if isWatch(r) || isStream(r) {
		open = &v.watches
	}
	if first, ok := v.asked[key]; !ok {
		v.asked[key] = now
	} else if now-first >= afterWrite {
		v.repeated = now
	}
	*open++
	v.lastRequest = now
	return func(status int, now time.Duration) {
		v.mu.Lock()
		defer v.mu.Unlock()
		*open--
		if v.lastRequest = now; r.Method != http.MethodGet && !isStream(r) && status < http.StatusBadRequest {
			v.writes, v.lastWrite, v.repeated = v.writes+1, now, 0
			clear(v.asked)
		}
	}
}

func (v *visit) look(now time.Duration) Visit {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.requests == 0 {
		return Visit{}
	}
	seen := Visit{Requests: v.requests, Writes: v.writes, SinceWrite: now - v.lastWrite}
	seen.Waiting = seen.SinceWrite >= afterWrite && (v.watches > 0 || v.repeated > 0 && now-v.repeated < pollPeriod)
	seen.Idle = v.busy == 0 && (seen.Waiting || now-v.lastRequest >= silence)
	return seen
}
