package live

import (
	"net/http"
	"sync/atomic"
	"time"
)

// ServerClock is a server's, as its answers tell it.
type ServerClock struct {
	// skew is how far it is ahead of this one, or up to a second less: the Date header is cut to the second.
	skew atomic.Int64
}

// skewTolerance is the least skew that cannot come of that cut and of the way here.
const skewTolerance = 2 * time.Second

// Observe learns from an answer. The clock is set only when it is clearly off, so that it does not jitter.
func (c *ServerClock) Observe(response *http.Response) {
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		if skew := time.Until(date); (skew - time.Duration(c.skew.Load())).Abs() >= skewTolerance {
			c.skew.Store(int64(skew))
		}
	}
}

// Now returns the server's time, to within the tolerance.
func (c *ServerClock) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }
