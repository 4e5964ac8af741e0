package live

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

const (
	// throttlePatience is how long the server may answer nothing but 429 before a list is given up.
	throttlePatience = 5 * time.Minute
	// smallestPage is the size below which a page that times out is not asked for again.
	smallestPage = 25
	// maxPageRetries is how often a page is asked for again after a failure. The first pause is
	// firstRetryPause, and each is twice the last.
	maxPageRetries  = 4
	firstRetryPause = time.Second
	// cacheNotReady is in the 429 for a kind that the server cannot read itself, which no waiting helps.
	// See k8s.io/apiserver/pkg/storage/cacher/ready.go.
	cacheNotReady = "storage is (re)initializing"
)

// pressure remembers when the server last served a request, and when it last answered 429.
type pressure struct {
	mu                sync.Mutex
	served, throttled time.Time
	// resume is when the wait that the last 429 asked for ends.
	resume time.Time
}

func (p *pressure) noteServed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.served = time.Now()
}

func (p *pressure) noteThrottled(wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.throttled = time.Now()
	p.resume = p.throttled.Add(wait)
}

// waitAfter returns how long to wait if a request that began at a time has met a 429, which may yet pass.
func (p *pressure) waitAfter(began time.Time) (wait time.Duration, isWorthIt bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Until(p.resume), !p.throttled.Before(began) && p.resume.Sub(p.served) < throttlePatience
}

// retryAfter returns the wait that a 429 asks for, which is at least a second. A proxy may give a date, or nothing.
func retryAfter(header http.Header, serverTime time.Time) time.Duration {
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return max(date.Sub(serverTime).Truncate(time.Second), 0) + time.Second
	}
	seconds, _ := strconv.ParseInt(value, 10, 32)
	return time.Duration(max(seconds, 1)) * time.Second
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

// getPageWithRetries goes on where client-go gives up, which is after ten 429s or one timeout. It waits while the
// server throttles, and asks for a smaller page after a timeout. It leaves the size that it used last in wanted.
// It also retries after a broken connection. Once a list has begun it retries any failure that may pass, so that the
// pages so far are not lost.
func (r *reader) getPageWithRetries(ctx context.Context, wanted *pageRequest) (page, error) {
	mayWaitForWebhook := wanted.kind.IsCustom() || wanted.kind.IsMetrics()
	retries := 0
	for {
		began := time.Now()
		got, err := r.getPage(ctx, *wanted)
		isThrottled := apierrors.IsTooManyRequests(err) && !strings.Contains(err.Error(), cacheNotReady)
		wait, isWorthWaiting := r.pressure.waitAfter(began)
		switch {
		case err == nil || ctx.Err() != nil:
			return got, err
		case (isThrottled || isTimeout(err)) && isWorthWaiting: // the waits count towards the timeout
			sleep(ctx, wait)
		case isTimeout(err) && wanted.size/4 >= smallestPage && !mayWaitForWebhook:
			wanted.size /= 4
		case (isCutOff(err) || wanted.token != "" && mayPass(err)) && retries < maxPageRetries:
			sleep(ctx, firstRetryPause<<retries)
			retries++
		default:
			return got, err
		}
	}
}

// isCutOff reports whether a connection broke before or during an answer.
func isCutOff(err error) bool {
	return utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) ||
		errors.Is(err, io.ErrUnexpectedEOF)
}

// mayPass reports whether an error is a failure of the network or of the server, and not a refusal or a timeout.
func mayPass(err error) bool {
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	return !isTimeout(err) && (!isStatus || status.Status().Code >= http.StatusInternalServerError)
}

func isTimeout(err error) bool {
	netErr, isNetErr := errors.AsType[net.Error](err)
	return isNetErr && netErr.Timeout() || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
}

// stillAnswers reports whether the server can be reached.
func (r *reader) stillAnswers(ctx context.Context) bool {
	_, err := r.ServerVersionWithContext(ctx)
	return err == nil
}
