package bridge

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kubedry/kubedry/internal/wake"
)

// SidePath is where a residence's own routes are.
const SidePath = "/kubedry/"

const (
	// longestStep is how far the clock runs, at most, between two looks at the door.
	longestStep = 500 * time.Millisecond
	// warpStep is how often a warp tells how far it has come.
	warpStep = 30 * time.Second
	// longestLag is how much of the wall clock's time is made up for after a stall.
	longestLag = 5 * time.Second
	// endlessWatch is, in seconds, a timeout that no warp reaches.
	endlessWatch = "1000000000"
)

// Residence is a doorway that stays open, with a clock that keeps step with the wall's.
type Residence struct {
	door *Doorway

	mu    sync.Mutex
	speed float64
	// warpEnds is where the clock is to run to as fast as it can.
	warpEnds time.Time
	// deadlines has when each watch with a timeout ends, on the wall clock.
	deadlines map[*context.CancelFunc]time.Duration
}

// Reside passes requests to api, which authenticates them itself, and the token's owner's for SidePath to side.
// It must be called on the twin's clock, which it paces if that is virtual. alive is called whenever that has been free to move.
func (d *Doorway) Reside(ctx context.Context, api, side http.Handler, virtual bool, alive func()) *Residence {
	r := &Residence{door: d, speed: 1, deadlines: map[*context.CancelFunc]time.Duration{}}
	last, owed := d.now(), time.Duration(0)
	go d.pump(ctx, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !strings.HasPrefix(request.URL.Path, SidePath) {
			r.serveAPI(w, request, api)
		} else if d.admits(w, request) {
			side.ServeHTTP(w, request)
		}
	}), func() bool {
		now := d.now()
		speed, warp := r.look(now)
		scaled := func(wall time.Duration) time.Duration { return time.Duration(float64(wall) * speed) }
		if last, owed = now, min(owed+scaled(now-last), scaled(longestLag)); warp > 0 {
			owed = warp
		}
		step := min(owed, longestStep)
		if owed -= step; virtual {
			time.Sleep(step)
		}
		if alive(); warp > 0 {
			last, owed = d.now(), 0
		}
		return owed > 0 || warp > 0
	})
	return r
}

// look ends the watches whose time is up, and returns the speed and what is left of a warp.
func (r *Residence) look(now time.Duration) (speed float64, warp time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for end, deadline := range r.deadlines {
		if now >= deadline {
			(*end)()
		}
	}
	return r.speed, max(0, time.Until(r.warpEnds))
}

func (r *Residence) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// serveAPI takes a client's timeouts to be in its own seconds, so that watches outlast a warp.
func (r *Residence) serveAPI(w http.ResponseWriter, request *http.Request, api http.Handler) {
	w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat)) // which is how a client learns the cluster's time
	expireAtOnce(w.Header())
	query := request.URL.Query()
	if isWatch(request) {
		if seconds, _ := strconv.ParseInt(query.Get("timeoutSeconds"), 10, 32); seconds > 0 {
			ctx, end := context.WithCancel(request.Context())
			r.with(func() { r.deadlines[&end] = r.door.now() + time.Duration(seconds)*time.Second })
			defer r.with(func() { delete(r.deadlines, &end) })
			request = request.WithContext(ctx)
		}
		query.Set("timeoutSeconds", endlessWatch)
	}
	if query.Has("timeout") || isWatch(request) {
		query.Del("timeout")
		request.URL.RawQuery = query.Encode()
	}
	api.ServeHTTP(w, request)
}

// Speed is how many times as fast as the wall clock the twin's runs.
func (r *Residence) Speed() (speed float64) {
	r.with(func() { speed = r.speed })
	return speed
}

// SetSpeed sets Speed. A clock that cannot keep up runs as fast as it can.
func (r *Residence) SetSpeed(speed float64) { r.with(func() { r.speed = speed }) }

// Warp has the clock run as fast as it can until a time, and returns then or when ctx ends. Only one may be under way.
func (r *Residence) Warp(ctx context.Context, until time.Time, onStep func()) error {
	r.with(func() { r.warpEnds = until })
	defer r.with(func() { r.warpEnds = time.Time{} })
	for r.Warping() > 0 {
		if err := wake.After(ctx, min(warpStep, r.Warping())); err != nil {
			return err
		}
		onStep()
	}
	return nil
}

// Warping returns what is left of a warp.
func (r *Residence) Warping() (left time.Duration) {
	r.with(func() { left = max(0, time.Until(r.warpEnds)) })
	return left
}
