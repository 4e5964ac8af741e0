package bridge

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"time"
)

// stride is how far the clock runs, in a hurry, between two looks at the door.
const stride = 100 * time.Millisecond

// Hurry says whether the cluster has something to get on with. If it has, its
// clock runs free whenever the client is waiting. At all other times it keeps to
// the wall clock, so that a moment between two commands does not become minutes.
func (d *Doorway) Hurry(hurry bool) { d.hurry.Store(hurry) }

// Serve passes a program's requests to next until the doorway is closed. It must run on
// the twin's clock, which it paces if that is virtual.
func (d *Doorway) Serve(ctx context.Context, next http.RoundTripper, virtual bool) {
	last := d.now()
	d.pump(ctx, d.handler(next), func() bool {
		now := d.now()
		hurried := virtual && d.hurry.Load() && d.visit.look(now).Idle
		if hurried {
			time.Sleep(stride)
			now = d.now()
		} else if virtual {
			time.Sleep(min(now-last, time.Second))
		}
		last = now
		return hurried
	})
}

func (d *Doorway) handler(next http.RoundTripper) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !d.admits(w, r) {
			return
		}
		status := 0
		end := d.visit.begin(r, d.now())
		defer func() { end(status, d.now()) }()
		(&httputil.ReverseProxy{
			Transport: next, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
			Rewrite: func(p *httputil.ProxyRequest) {
				query := p.Out.URL.Query()
				query.Del("timeoutSeconds") // the client means its own seconds
				query.Del("timeout")
				p.Out.URL.RawQuery, p.Out.URL.Host = query.Encode(), "twin.invalid"
				p.Out.Header.Del("Authorization")
				p.Out.Header.Del("Accept-Encoding")
			},
			ModifyResponse: func(response *http.Response) error {
				expireAtOnce(response.Header)
				if status = response.StatusCode; r.Method != http.MethodGet {
					d.Hurry(true) // until the twin has had a look
				}
				return nil
			},
		}).ServeHTTP(w, r)
	})
}
