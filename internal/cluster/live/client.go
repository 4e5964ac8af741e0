package live

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/kubedry/kubedry/internal/kube"
)

// Reading a cluster sends requests at half the rate of kubectl's own discovery.
const (
	requestsPerSecond = 25
	burst             = 50
	requestTimeout    = time.Minute
)

// client is a read-only, rate-limited client. Like all of client-go's, it waits and retries when a server answers 429.
type client struct {
	*discovery.DiscoveryClient
	clock    ServerClock
	pressure pressure
	// timeout is for one page, with client-go's own retries.
	timeout time.Duration
}

func newClient(config *rest.Config) (*client, error) {
	c := &client{}
	config = rest.CopyConfig(config)
	config.UserAgent = UserAgent
	config.WarningHandler = rest.NoWarnings{}
	config.ContentConfig = rest.ContentConfig{ContentType: runtime.ContentTypeJSON}
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	c.timeout = config.Timeout
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(requestsPerSecond, burst)
	config.Wrap(c.readOnly)
	var err error
	c.DiscoveryClient, err = discovery.NewDiscoveryClientForConfig(config)
	return c, err
}

// readOnly wraps a transport so that it refuses every method but GET, and learns the server's time from responses.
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
		if response.StatusCode == http.StatusTooManyRequests {
			// client-go retries only if the header has seconds: see checkWait in k8s.io/client-go/rest/with_retry.go.
			wait := retryAfter(response.Header, c.clock.Now())
			response.Header.Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
			c.pressure.noteThrottled(wait)
		} else if response.StatusCode < http.StatusBadRequest {
			c.pressure.noteServed()
		}
		return response, nil
	})
}

// serverTime returns a time that is no earlier than any that the server has written so far.
// The margin allows for the server's Date header, which is cut to the second.
func (c *client) serverTime() time.Time {
	return c.clock.Now().Add(skewTolerance + 2*time.Second).Truncate(time.Second).UTC()
}
