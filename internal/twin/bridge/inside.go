package bridge

import (
	"context"
	"crypto/subtle"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"

	"github.com/kubedry/kubedry/internal/twin/internal/memnet"
	"github.com/kubedry/kubedry/internal/wake"
)

// pace lets the twin's clock move, by sleeping. It reports whether there is more to catch up on at once.
type pace func() (more bool)

// pump carries clients' bytes to handler until the doorway is closed.
func (d *Doorway) pump(ctx context.Context, handler http.Handler, advance pace) {
	listener := memnet.Listen(443)
	defer listener.Close() //nolint:errcheck // it never fails
	// It has no timeouts: they would be measured on the wrong clock.
	go (&http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}).Serve(listener) //nolint:errcheck // it ends with the listener
	conns := map[*client]net.Conn{}
	for {
		if len(d.arrivals) == 0 && advance() {
			wake.Up(d.ticks)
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

// admits reports whether a request has the entrance's token, and otherwise answers it.
func (d *Doorway) admits(w http.ResponseWriter, r *http.Request) bool {
	ok := subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+d.token)) == 1
	if !ok {
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
	}
	return ok
}

func isWatch(r *http.Request) bool {
	watch, _ := strconv.ParseBool(r.URL.Query().Get("watch"))
	return watch
}

// isStream reports whether a request is that of exec, attach, port-forward or logs --follow.
func isStream(r *http.Request) bool {
	follow, _ := strconv.ParseBool(r.URL.Query().Get("follow"))
	return follow || r.Header.Get("Upgrade") != ""
}
