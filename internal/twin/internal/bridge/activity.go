package bridge

import (
	"net/http"
	"sync"
	"time"
)

// All times in this file are on the wall clock.
const (
	// writeGap is how long a program that also watches may take between two writes.
	writeGap = 300 * time.Millisecond
	// silence is longer than a script takes to start its next command.
	silence = 1500 * time.Millisecond
	// pollPeriod is longer than kubectl and Helm leave between two tries.
	pollPeriod = 6 * time.Second
)

// Activity is what a program has asked of the API so far. twin.ProgramActivity describes its fields.
type Activity struct {
	Requests, Writes int
	Waiting          bool
	Idle             bool
	SinceWrite       time.Duration
}

// activityLog tells from a program's requests whether it is at work, or waits for the cluster.
type activityLog struct {
	mu               sync.Mutex
	requests, writes int
	// openWatches counts the watches and streams that are under way, and openCalls all other such requests.
	openWatches, openCalls int
	// lastRequest is when a request last began or ended.
	lastRequest time.Duration
	// lastWrite is when the last write ended, or else when the first request began.
	lastWrite time.Duration
	// lastPoll is when a request was last repeated, or 0 if none has been since the last write.
	lastPoll time.Duration
	// firstAsked has when each request was first made since the last write.
	firstAsked map[string]time.Duration
}

// begin notes a request, and returns the function to call when the request is over.
func (l *activityLog) begin(r *http.Request, now time.Duration) (end func(status int, now time.Duration)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.requests == 0 {
		l.lastWrite = now
		l.firstAsked = map[string]time.Duration{}
	}
	l.requests++
	l.lastRequest = now

	key := r.Method + " " + r.URL.RequestURI()
	if first, ok := l.firstAsked[key]; !ok {
		l.firstAsked[key] = now
	} else if now-first >= writeGap {
		l.lastPoll = now
	}

	open := &l.openCalls
	if isWatch(r) || isStream(r) {
		open = &l.openWatches
	}
	*open++
	return func(status int, now time.Duration) {
		l.mu.Lock()
		defer l.mu.Unlock()
		*open--
		l.lastRequest = now
		if r.Method != http.MethodGet && !isStream(r) && status < http.StatusBadRequest {
			l.writes++
			l.lastWrite = now
			l.lastPoll = 0
			clear(l.firstAsked)
		}
	}
}

// at returns the activity as it is at a moment.
func (l *activityLog) at(now time.Duration) Activity {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.requests == 0 {
		return Activity{}
	}
	sinceWrite := now - l.lastWrite
	polling := l.lastPoll > 0 && now-l.lastPoll < pollPeriod
	waiting := sinceWrite >= writeGap && (l.openWatches > 0 || polling)
	silent := now-l.lastRequest >= silence
	return Activity{
		Requests: l.requests, Writes: l.writes, SinceWrite: sinceWrite,
		Waiting: waiting,
		Idle:    l.openCalls == 0 && (waiting || silent),
	}
}
