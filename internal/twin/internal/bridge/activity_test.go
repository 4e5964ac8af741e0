package bridge

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestActivityTellsWorkFromWaiting(t *testing.T) {
	// A request with no status is still open.
	type request struct {
		at          time.Duration
		method, url string
		status      int
	}
	write := request{time.Second, http.MethodPost, "/pods", http.StatusCreated}
	poll := func(at time.Duration) request { return request{at, http.MethodGet, "/pods/a", http.StatusOK} }
	watch := request{time.Second, http.MethodGet, "/pods?watch=true", 0}
	for _, c := range []struct {
		name          string
		requests      []request
		now           time.Duration
		writes        int
		waiting, idle bool
	}{
		{name: "not yet started", now: time.Hour},
		{name: "between two commands", requests: []request{write}, now: 2 * time.Second, writes: 1},
		{name: "silent", requests: []request{write}, now: 3 * time.Second, writes: 1, idle: true},
		{
			name: "refused", requests: []request{{time.Second, http.MethodPost, "/pods", http.StatusForbidden}},
			now: time.Second,
		},
		{name: "in a slow call", requests: []request{{time.Second, http.MethodGet, "/pods", 0}}, now: time.Hour},
		{name: "watching just after a write", requests: []request{watch, write}, now: time.Second, writes: 1},
		{
			name: "watching", requests: []request{watch, write},
			now: 2 * time.Second, writes: 1, waiting: true, idle: true,
		},
		{
			name: "polling", requests: []request{poll(time.Second), poll(3 * time.Second)},
			now: 3 * time.Second, waiting: true, idle: true,
		},
		{
			name: "done with polling", requests: []request{poll(time.Second), poll(3 * time.Second)},
			now: time.Minute, idle: true,
		},
	} {
		var log activityLog
		for _, r := range c.requests {
			end := log.begin(httptest.NewRequest(r.method, r.url, nil), r.at)
			if r.status != 0 {
				end(r.status, r.at)
			}
		}
		got := log.at(c.now)
		if got.Requests != len(c.requests) || got.Writes != c.writes || got.Waiting != c.waiting || got.Idle != c.idle {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}
