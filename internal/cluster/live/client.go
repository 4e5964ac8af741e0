package live

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/kubedry/kubedry/internal/kube"
)

// A copy asks at half the rate of kubectl's own discovery.
const (
	requestsPerSecond = 25
	burst             = 50
	requestTimeout    = time.Minute
)

// client waits and tries again when a server answers 429, as all of client-go's do.
type client struct {
	*discovery.DiscoveryClient
	clock ServerClock
}

func newClient(config *rest.Config) (*client, error) {
	c := &client{}
	config = rest.CopyConfig(config)
	config.UserAgent, config.WarningHandler = "kubedry", rest.NoWarnings{}
	config.ContentConfig = rest.ContentConfig{ContentType: runtime.ContentTypeJSON}
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(requestsPerSecond, burst)
	config.Wrap(c.readOnly)
	var err error
	c.DiscoveryClient, err = discovery.NewDiscoveryClientForConfig(config)
	return c, err
}

func (c *client) readOnly(next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodGet {
			return nil, fmt.Errorf("a source gets only reads, and this is a %s", r.Method)
		}
		response, err := next.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		c.clock.Observe(response)
		// A proxy's 429 may not say how long to wait, and client-go retries only those that do.
		if response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "" {
			response.Header.Set("Retry-After", "1")
		}
		return response, nil
	})
}

// serverTime is no earlier than any time that the server has written. Its Date header is cut to the second.
func (c *client) serverTime() time.Time {
	return c.clock.Now().Add(skewTolerance + 2*time.Second).Truncate(time.Second).UTC()
}
