package memnet

import (
	"net/http"

	"golang.org/x/time/rate"

	"github.com/kubedry/kubedry/internal/kube"
)

// Throttle holds requests to a rate. Those that may not wait are sent at once, and the next ones wait for them too.
func Throttle(next http.RoundTripper, qps float32, burst int, mayNotWait func(*http.Request) bool) http.RoundTripper {
	limiter := rate.NewLimiter(rate.Limit(qps), burst)
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if mayNotWait(r) {
			limiter.Reserve()
		} else if err := limiter.Wait(r.Context()); err != nil {
			return nil, err
		}
		return next.RoundTrip(r)
	})
}
