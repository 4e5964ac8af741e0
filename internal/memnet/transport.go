package memnet

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"sync"

	"github.com/kubedry/kubedry/internal/kube"
)

// Transport returns a RoundTripper that calls h directly. Responses stream, so watches work, and so do upgrades.
// As over a network, h sees the caller's cancellation but none of its context values.
func Transport(h http.Handler) http.RoundTripper {
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		if r.Header.Get("Upgrade") != "" {
			return upgrade(h, r)
		}
		ctx, cancel := context.WithCancel(context.Background())
		w := &responseWriter{header: http.Header{}, body: newPipe(), started: make(chan struct{})}
		release := context.AfterFunc(r.Context(), func() {
			w.body.close(r.Context().Err())
			cancel()
		})
		go func() {
			growStack()
			defer cancel()
			defer release()
			w.serve(h, toServerRequest(ctx, r))
		}()

		select {
		case <-w.started:
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
		if w.status == 0 {
			return nil, w.aborted
		}
		return &http.Response{
			Status:        fmt.Sprintf("%d %s", w.status, http.StatusText(w.status)),
			StatusCode:    w.status,
			Header:        w.sentHeader,
			Request:       r,
			ContentLength: -1,
			Proto:         "HTTP/1.1",
			ProtoMajor:    1,
			ProtoMinor:    1,
			Body:          &responseBody{pipe: w.body, cancel: cancel},
		}, nil
	})
}

// growStack gives a new goroutine the stack that the API server's handlers need. Go would otherwise double the stack
// several times in mid-request, and adjust each of its many frames.
//
//go:noinline
func growStack() {
	var frame [20 << 10]byte
	runtime.KeepAlive(&frame)
}

// toServerRequest turns a client's request into what a server would have parsed.
func toServerRequest(ctx context.Context, r *http.Request) *http.Request {
	in := r.Clone(ctx)
	in.RequestURI = r.URL.RequestURI()
	in.RemoteAddr = "127.0.0.1:1"
	in.Host = r.URL.Host
	in.URL.Scheme, in.URL.Host = "", ""
	if in.Body == nil {
		in.Body = http.NoBody
	}
	return in
}

// responseWriter passes what a handler writes to the client, without ever blocking.
type responseWriter struct {
	header     http.Header
	body       *pipe
	once       sync.Once
	started    chan struct{} // closed once the fields below are set
	status     int
	sentHeader http.Header
	aborted    error
}

// serve treats a panic as net/http does: the request fails and the process lives.
func (w *responseWriter) serve(h http.Handler, r *http.Request) {
	defer func() {
		if p := recover(); p != nil {
			err := fmt.Errorf("handler aborted: %v: %w", p, io.ErrUnexpectedEOF)
			w.body.close(err)
			w.once.Do(func() {
				w.aborted = err
				close(w.started)
			})
		}
	}()
	h.ServeHTTP(w, r)
	w.Flush()
	w.body.close(io.EOF)
}

func (w *responseWriter) Header() http.Header { return w.header }
func (w *responseWriter) Flush()              { w.WriteHeader(http.StatusOK) }

// CloseNotify exists because k8s.io/apiserver/pkg/endpoints/responsewriter/wrapper.go keeps Flush
// only on writers that have both methods. Handlers learn of a hang-up from the request context.
func (w *responseWriter) CloseNotify() <-chan bool { return nil }

func (w *responseWriter) WriteHeader(status int) {
	w.once.Do(func() {
		w.status = status
		w.sentHeader = w.header.Clone()
		close(w.started)
	})
}

func (w *responseWriter) Write(b []byte) (int, error) {
	w.Flush()
	return w.body.Write(b)
}

// responseBody cancels the handler when the client closes it.
type responseBody struct {
	*pipe
	cancel context.CancelFunc
}

func (b *responseBody) Close() error {
	b.close(http.ErrBodyReadAfterClose)
	b.cancel()
	return nil
}
