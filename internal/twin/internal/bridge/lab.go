package bridge

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
)

const (
	// maxLabStep is how far the clock runs, at most, between two looks for users' requests.
	maxLabStep = 500 * time.Millisecond
	// warpReportPeriod is how often, in cluster time, a warp tells how far it has come.
	warpReportPeriod = 30 * time.Second
	// maxLag is how much of the wall clock's time is made up for after a stall.
	maxLag = 5 * time.Second
	// endlessWatch is a watch's timeout, in seconds, that no warp reaches. With none, the API server would choose one
	// of up to an hour (k8s.io/apiserver/pkg/endpoints/handlers/get.go).
	endlessWatch = "1000000000"
)

// LabClock paces a lab's clock: in step with the wall clock, at a multiple of its speed, or in a warp.
type LabClock struct {
	bridge *Bridge

	// lastStep is the wall-clock time of the last step, and owed the cluster time that is yet to be made up for.
	// Only the pump uses them.
	lastStep, owed time.Duration

	mu    sync.Mutex
	speed float64
	// warpEnd is the cluster time that the clock is to run to as fast as it can.
	warpEnd time.Time
	// watchDeadlines has, for the function that ends each watch with a timeout, the wall-clock time to call it.
	watchDeadlines map[*context.CancelFunc]time.Duration
}

// Lab is what a bridge serves to a lab's users.
type Lab struct {
	// API gets the requests to the API port, and authenticates them itself.
	API http.Handler
	// Control gets those requests to the control port that have the token.
	Control http.Handler
	// Virtual is set if the twin's clock is virtual, and so has to be paced.
	Virtual bool
	// OnStep is called whenever the clock has been free to move.
	OnStep func()
}

// NewLabClock returns the clock of a lab, at speed 1. It does nothing until it is given to ServeLab.
func (b *Bridge) NewLabClock() *LabClock {
	return &LabClock{bridge: b, speed: 1, watchDeadlines: map[*context.CancelFunc]time.Duration{}}
}

// ServeLab serves a lab's users, in the background, until the bridge is closed. Meanwhile clock sets the pace.
func (b *Bridge) ServeLab(clock *LabClock, lab Lab) {
	handlers := map[port]http.Handler{
		apiPort:     clock.withWallClockTimeouts(lab.API),
		controlPort: requireToken(b.token, lab.Control),
	}
	clock.lastStep = b.wallTime()
	b.serve(handlers, func() bool {
		again := clock.step(lab.Virtual)
		lab.OnStep()
		return again
	})
}

// step lets the clock move by one step, and reports whether it is still behind.
func (c *LabClock) step(virtual bool) (behind bool) {
	now := c.bridge.wallTime()
	c.endOverdueWatches(now)
	if !virtual {
		return false
	}
	if left := c.WarpLeft(); left > 0 {
		time.Sleep(min(left, maxLabStep))
		c.lastStep = c.bridge.wallTime()
		c.owed = 0
		return true
	}
	speed := c.Speed()
	scaled := func(wall time.Duration) time.Duration { return time.Duration(float64(wall) * speed) }
	c.owed = min(c.owed+scaled(now-c.lastStep), scaled(maxLag))
	c.lastStep = now
	step := min(c.owed, maxLabStep)
	time.Sleep(step)
	c.owed -= step
	return c.owed > 0
}

// withWallClockTimeouts takes a client's timeouts to be in seconds of the wall clock, so that a watch outlasts a warp.
func (c *LabClock) withWallClockTimeouts(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The Date header is how a client learns the cluster's time.
		w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
		expireAtOnce(w.Header())
		query := r.URL.Query()
		if isWatch(r) {
			seconds, _ := strconv.ParseInt(query.Get("timeoutSeconds"), 10, 32)
			if seconds > 0 {
				ctx, release := c.withWallClockTimeout(r.Context(), time.Duration(seconds)*time.Second)
				defer release()
				r = r.WithContext(ctx)
			}
			query.Set("timeoutSeconds", endlessWatch)
		}
		if query.Has("timeout") || isWatch(r) {
			query.Del("timeout")
			r.URL.RawQuery = query.Encode()
		}
		api.ServeHTTP(w, r)
	})
}

// withWallClockTimeout is context.WithTimeout on the wall clock.
func (c *LabClock) withWallClockTimeout(parent context.Context, timeout time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancel(parent)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchDeadlines[&cancel] = c.bridge.wallTime() + timeout
	return ctx, func() {
		cancel()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watchDeadlines, &cancel)
	}
}

func (c *LabClock) endOverdueWatches(now time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for cancel, deadline := range c.watchDeadlines {
		if now >= deadline {
			(*cancel)()
		}
	}
}

// Speed returns how many times as fast as the wall clock the lab's clock runs.
func (c *LabClock) Speed() float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.speed
}

// SetSpeed sets the speed. A clock that cannot keep up runs as fast as it can.
func (c *LabClock) SetSpeed(speed float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.speed = speed
}

// Warp has the clock run ahead by a length of time, as fast as it can, and tells onProgress how far it has come.
// If ctx ends first, the clock stays where it has got to. Only one warp may be under way at a time.
func (c *LabClock) Warp(ctx context.Context, by time.Duration, onProgress func(played time.Duration)) error {
	start := time.Now()
	c.setWarpEnd(start.Add(by))
	defer c.setWarpEnd(time.Time{})
	for c.WarpLeft() > 0 {
		if err := kube.Sleep(ctx, min(warpReportPeriod, c.WarpLeft())); err != nil {
			return err
		}
		onProgress(time.Since(start))
	}
	return nil
}

func (c *LabClock) setWarpEnd(end time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warpEnd = end
}

// WarpLeft returns the cluster time that is left of a warp, or 0 if none is under way.
func (c *LabClock) WarpLeft() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(0, time.Until(c.warpEnd))
}
