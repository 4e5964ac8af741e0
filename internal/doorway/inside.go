package doorway

import (
	"context"
	"crypto/subtle"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/kubedry/kubedry/internal/memnet"
)

// stride is how far the clock runs, in a hurry, between two looks at the door.
const stride = 100 * time.Millisecond

// Hurry says whether the cluster has something to get on with. If it has, its
// clock runs free whenever the client is waiting. At all other times it keeps to
// the wall clock, so that a moment between two commands does not become minutes.
func (d *Doorway) Hurry(hurry bool) { d.hurry.Store(hurry) }

// Serve passes requests to next until the doorway is closed. It must run on the
// twin's clock, which it paces unless that is the wall clock already.
func (d *Doorway) Serve(ctx context.Context, next http.RoundTripper, pace bool) {
	listener := memnet.Listen(443)
	defer listener.Close() //nolint:errcheck // it never fails
	// It has no timeouts: they would be measured on the wrong clock.
	go (&http.Server{Handler: d.handler(next), ErrorLog: log.New(io.Discard, "", 0)}).Serve(listener) //nolint:errcheck // it ends with the listener
	conns := map[*client]net.Conn{}
	for last := d.now(); ; {
		if pace && d.hurry.Load() && len(d.arrivals) == 0 && d.visit.look(d.now()).Idle {
			time.Sleep(stride)
			last = d.now()
			select {
			case <-d.closed:
			default:
				continue
			}
		}
		select {
		case <-d.closed:
			for _, conn := range conns {
				_ = conn.Close()
			}
			return
		case a := <-d.arrivals:
			deliver(ctx, a, conns, listener)
		case <-d.ticks:
			if now := d.now(); pace {
				time.Sleep(min(now-last, time.Second))
				last = now
			}
		}
	}
}

func deliver(ctx context.Context, a arrival, conns map[*client]net.Conn, listener *memnet.Listener) {
	conn := conns[a.from]
	switch {
	case len(a.data) == 0:
		if delete(conns, a.from); conn != nil {
			_ = conn.Close()
		}
		return
	case conn == nil:
		var err error
		if conn, err = listener.Dial(ctx, "tcp", ""); err != nil {
			a.from.end()
			return
		}
		conns[a.from] = conn
		go func() {
			_, _ = io.Copy(a.from, conn) // however it ends, so does the connection
			_ = conn.Close()
			a.from.end()
		}()
	}
	_, _ = conn.Write(a.data) // it fails only if the server has hung up, which the client will see
}

func (d *Doorway) handler(next http.RoundTripper) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+d.token)) != 1 {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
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
				if status = response.StatusCode; r.Method != http.MethodGet {
					d.Hurry(true) // until the twin has had a look
				}
				return nil
			},
		}).ServeHTTP(w, r)
	})
}
