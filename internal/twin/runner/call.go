package runner

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"
)

const (
	// retryPause is the time between two tries of a call to a program that is starting.
	retryPause = 100 * time.Millisecond
	// maxAnswer is more than the API server stores in an object, and enough for a converted list.
	maxAnswer = 64 << 20
)

// Call makes a call to a program. While the program is starting, it tries again as Call.IsProbe says.
func (r *Runner) Call(ctx context.Context, call Call) Answer {
	p := r.program(call.ID)
	if p == nil {
		return Answer{Error: syscall.ECONNREFUSED.Error(), Refused: true}
	}
	answer := p.try(ctx, call)
	for (answer.Refused || call.IsProbe && answer.mayComeRight()) && p.isStarting() && p.pause(ctx) {
		answer = p.try(ctx, call)
	}
	answer.Unanswered = p.takeUnanswered()
	return answer
}

// pause waits before another try. It reports whether the program still runs, and the caller still waits.
func (p *program) pause(ctx context.Context) bool {
	select {
	case <-time.After(retryPause):
		return true
	case <-p.ended:
	case <-ctx.Done():
	}
	return false
}

func (p *program) try(ctx context.Context, call Call) Answer {
	ctx, cancel := context.WithTimeout(ctx, call.Timeout)
	defer cancel()
	conn, err := p.place.dial(ctx, call.Port)
	if err != nil {
		return Answer{Error: err.Error(), Refused: errors.Is(err, syscall.ECONNREFUSED)}
	}
	defer conn.Close() //nolint:errcheck // the answer has been read
	if call.URL == "" {
		return Answer{}
	}
	answer, err := roundTrip(ctx, conn, call)
	if err != nil {
		return Answer{Error: err.Error()}
	}
	return answer
}

func roundTrip(ctx context.Context, conn net.Conn, call Call) (Answer, error) {
	method := http.MethodGet
	if call.Body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, call.URL, bytes.NewReader(call.Body))
	if err != nil {
		return Answer{}, err
	}
	if call.Header != nil {
		request.Header = call.Header
	}
	transport := &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		DisableKeepAlives: true,
		// A kubelet verifies no certificate, and a webhook's is a placeholder that its caBundle has not signed.
		// The connection leads to this one program in any case.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return Answer{Status: response.StatusCode, Header: response.Header, Body: body}, err
}
