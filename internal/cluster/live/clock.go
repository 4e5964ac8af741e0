package live

import (
	"net/http"
	"sync/atomic"
	"time"
)

// ServerClock follows an API server's clock by the Date headers of its responses. The zero value has the local time.
type ServerClock struct {
	// skew is how far the server is ahead of the local clock, or up to a second less: Date is cut to the second.
	skew atomic.Int64
}

// skewTolerance is the least skew that the cut to the second and the response's latency cannot explain.
const skewTolerance = 2 * time.Second

// Observe learns from a response. It adjusts the clock only when that is clearly off, so that it does not jitter.
func (c *ServerClock) Observe(response *http.Response) {
	date, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		return
	}
	skew := time.Until(date)
	drift := skew - time.Duration(c.skew.Load())
	if drift.Abs() >= skewTolerance {
		c.skew.Store(int64(skew))
	}
}

// Now returns the server's time, to within skewTolerance.
func (c *ServerClock) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }
