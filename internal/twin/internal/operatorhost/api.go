package operatorhost

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/kubedry/kubedry/internal/kube"
)

// endlessWatch is a watch's timeout, in seconds, that no jump of the clock reaches. With none, the API server would
// choose one of up to an hour (k8s.io/apiserver/pkg/endpoints/handlers/get.go).
const endlessWatch = "1000000000"

// serveAPI passes a request of an operator to the API server, which authenticates and authorizes it.
func (h *Host) serveAPI(w http.ResponseWriter, r *http.Request) {
	if !h.Serving() {
		panic(http.ErrAbortHandler)
	}
	request := describe(r)
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	p := h.find(func(p *Program) bool { return p.process != nil && p.process.spec.Token == token })
	answered := h.traffic.beginRequest(request)
	defer answered()

	transport := h.API
	if p != nil {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer p.beginRequest(ctx, request, cancel)()
		r, transport = r.WithContext(ctx), h.transportFor(p)
	}
	proxy := &httputil.ReverseProxy{
		Transport:     awaitingCaches(transport),
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		Rewrite:       func(out *httputil.ProxyRequest) { withoutTimeouts(out.Out, request) },
		ModifyResponse: func(response *http.Response) error {
			if p != nil {
				p.noteAnswer(request, response)
			}
			if request.isLongRunning() {
				answered()
			}
			if request.Verb == "watch" {
				response.Body = watchBody{response.Body, h.traffic.stir}
			}
			return nil
		},
	}
	proxy.ServeHTTP(w, r)
}

func (h *Host) transportFor(p *Program) http.RoundTripper {
	h.mu.Lock()
	intercept := h.intercept
	h.mu.Unlock()
	if intercept == nil {
		return h.API
	}
	return intercept(p.workload.ref, h.API)
}

// The API server refuses reads of a kind while its watch cache starts, and has clients come back in a second.
// It is asked again up to cacheTries times instead, cachePause of cluster time apart.
const (
	cacheTries = 20
	cachePause = 20 * time.Millisecond
)

// awaitingCaches spares a program that second, which would be on the wall clock.
func awaitingCaches(next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		for try := 1; ; try++ {
			response, err := next.RoundTrip(r)
			isEarly := err == nil && r.Method == http.MethodGet && response.StatusCode == http.StatusTooManyRequests
			if !isEarly || try == cacheTries {
				return response, err
			}
			_ = response.Body.Close()
			time.Sleep(cachePause)
		}
	})
}

// withoutTimeouts drops a request's timeouts, which are in seconds of the wall clock.
func withoutTimeouts(r *http.Request, request *apiRequest) {
	query := r.URL.Query()
	query.Del("timeout")
	query.Del("timeoutSeconds")
	if request.Verb == "watch" {
		query.Set("timeoutSeconds", endlessWatch)
	}
	r.URL.RawQuery = query.Encode()
	r.URL.Host = "twin.invalid"
	r.Header.Del("Accept-Encoding")
}

// watchBody calls onEvent for each event of a watch but the bookmarks, which give an operator no work.
type watchBody struct {
	io.ReadCloser
	onEvent func()
}

// eventTypes are plain text in JSON, in protobuf and in CBOR.
var eventTypes = [][]byte{[]byte("ADDED"), []byte("MODIFIED"), []byte("DELETED"), []byte("ERROR")}

// Read ends without an error whatever has ended the watch, as a watch does at its timeout.
func (b watchBody) Read(data []byte) (int, error) {
	size, err := b.ReadCloser.Read(data)
	for _, eventType := range eventTypes {
		if bytes.Contains(data[:size], eventType) {
			b.onEvent()
		}
	}
	if err != nil {
		b.onEvent()
		return size, io.EOF
	}
	return size, nil
}
