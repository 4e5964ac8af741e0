package bridge

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"sync/atomic"
	"time"
)

const (
	// fastForwardStep is how far the clock runs, in fast-forward, between two looks for the program's requests.
	fastForwardStep = 100 * time.Millisecond
	// maxProgramStep is how much of the wall clock's time is made up for after a stall.
	maxProgramStep = time.Second
)

// ProgramClock paces a twin's clock for the user's program, which uses the API port.
type ProgramClock struct {
	bridge      *Bridge
	fastForward atomic.Bool
	activity    activityLog
}

// ServeProgram passes the requests that have the token to api, in the background, until the bridge is closed.
// Meanwhile it paces the twin's clock, if that is virtual.
func (b *Bridge) ServeProgram(api http.RoundTripper, virtual bool) *ProgramClock {
	p := &ProgramClock{bridge: b}
	handlers := map[port]http.Handler{apiPort: requireToken(b.token, p.proxyTo(api))}
	last := b.wallTime()
	b.serve(handlers, func() bool {
		if !virtual {
			return false
		}
		if p.fastForward.Load() && p.Activity().Idle {
			time.Sleep(fastForwardStep)
			last = b.wallTime()
			return true
		}
		now := b.wallTime()
		time.Sleep(min(now-last, maxProgramStep))
		last = now
		return false
	})
	return p
}

// SetFastForward says whether the cluster has work to get on with. If it has, the clock runs as fast as it can
// whenever the program is idle. At all other times it keeps to the wall clock, so that a moment between two commands
// does not become minutes.
func (p *ProgramClock) SetFastForward(on bool) { p.fastForward.Store(on) }

// Activity returns what the program has asked of the API so far.
func (p *ProgramClock) Activity() Activity { return p.activity.at(p.bridge.wallTime()) }

// proxyTo returns a handler that passes requests to api, and notes them as the program's activity.
func (p *ProgramClock) proxyTo(api http.RoundTripper) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := 0
		end := p.activity.begin(r, p.bridge.wallTime())
		defer func() { end(status, p.bridge.wallTime()) }()
		proxy := &httputil.ReverseProxy{
			Transport:     api,
			FlushInterval: -1,
			ErrorLog:      log.New(io.Discard, "", 0),
			Rewrite:       rewriteForTwin,
			ModifyResponse: func(response *http.Response) error {
				expireAtOnce(response.Header)
				status = response.StatusCode
				if r.Method != http.MethodGet {
					p.SetFastForward(true) // a write makes work, until the rehearsal finds that there is none
				}
				return nil
			},
		}
		proxy.ServeHTTP(w, r)
	})
}

// rewriteForTwin drops the program's token, and its timeouts, which are in seconds of the wall clock.
func rewriteForTwin(r *httputil.ProxyRequest) {
	query := r.Out.URL.Query()
	query.Del("timeoutSeconds")
	query.Del("timeout")
	r.Out.URL.RawQuery = query.Encode()
	r.Out.URL.Host = "twin.invalid"
	r.Out.Header.Del("Authorization")
	r.Out.Header.Del("Accept-Encoding")
}
