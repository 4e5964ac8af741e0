package network

import (
	"bufio"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"time"
)

// ServeHTTP returns a Server's Serve that answers with handler.
func ServeHTTP(handler http.Handler) func(net.Conn) {
	return func(conn net.Conn) {
		server := http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
		server.SetKeepAlivesEnabled(false)
		_ = server.Serve(&singleConnListener{conn: conn, addr: conn.LocalAddr()}) // it returns at once, and the connection is served on
	}
}

// RoundTrip makes one request over conn, which the response's Body closes. With no patience it waits for ever.
func RoundTrip(conn net.Conn, r *http.Request, timeout time.Duration) (*http.Response, error) {
	if timeout > 0 {
		_ = conn.SetReadDeadline(time.Now().Add(timeout))
	}
	_ = r.Write(conn) // a server may answer and hang up without reading it
	response, err := http.ReadResponse(bufio.NewReader(conn), r)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{response.Body, conn}
	return response, nil
}

// singleConnListener is a listener with one connection.
type singleConnListener struct {
	conn net.Conn
	addr net.Addr
}

func (o *singleConnListener) Accept() (conn net.Conn, err error) {
	if conn, o.conn = o.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (o *singleConnListener) Close() error   { return nil }
func (o *singleConnListener) Addr() net.Addr { return o.addr }
