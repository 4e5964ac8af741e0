package bridge

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"

	"github.com/kubedry/kubedry/internal/memnet"
)

// arrival is bytes from a client. With no bytes it is the end of the client's connection.
type arrival struct {
	from *client
	data []byte
	// finished, if set, takes the place of the other fields. It is a channel of the twin's clock, and is to be closed.
	finished chan struct{}
}

// serve serves each port's clients with its handler, in the background, until the bridge is closed.
// advance lets the twin's clock move by sleeping, and reports whether it wants to be called again at once.
func (b *Bridge) serve(handlers map[port]http.Handler, advance func() (again bool)) {
	b.startServers(handlers)
	go func() {
		b.pump(advance)
		b.stopServers(slices.Collect(maps.Keys(handlers)))
	}()
}

// pump delivers what arrives, and calls advance whenever there is nothing to deliver.
func (b *Bridge) pump(advance func() (again bool)) {
	for {
		b.Deliver()
		if len(b.arrivals) == 0 && advance() {
			signal(b.ticked)
		}
		select {
		case <-b.closed:
			return
		case <-b.arrived:
		case <-b.ticked:
		}
	}
}

// Deliver passes on what has arrived so far, if any port is served.
func (b *Bridge) Deliver() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.servers.listeners) == 0 {
		return
	}
	for range len(b.arrivals) {
		if next := <-b.arrivals; next.finished != nil {
			close(next.finished)
		} else {
			b.servers.deliver(next)
		}
	}
}

// servers is an HTTP server on the twin's clock for each port, and an in-memory connection for each client.
type servers struct {
	listeners map[port]*memnet.Listener
	conns     map[*client]net.Conn
}

func (b *Bridge) startServers(handlers map[port]http.Handler) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for port, handler := range handlers {
		listener := memnet.Listen(443)
		b.servers.listeners[port] = listener
		// The server has no timeouts, since they would be measured on the wrong clock.
		server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
		go server.Serve(listener) //nolint:errcheck // it ends with the listener
	}
}

func (b *Bridge) stopServers(ports []port) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, port := range ports {
		_ = b.servers.listeners[port].Close()
		delete(b.servers.listeners, port)
	}
	for client, conn := range b.servers.conns {
		if slices.Contains(ports, client.port) {
			_ = conn.Close()
		}
	}
}

func (s *servers) deliver(a arrival) {
	conn := s.conns[a.from]
	if len(a.data) == 0 {
		delete(s.conns, a.from)
		if conn != nil {
			_ = conn.Close()
		}
		return
	}
	if conn == nil {
		var err error
		conn, err = s.connect(a.from)
		if err != nil {
			a.from.hangUp()
			return
		}
	}
	_, _ = conn.Write(a.data) // it fails only if the server has hung up, which the client will see
}

// connect makes a new client's connection to its port's server, and passes that server's answers back.
func (s *servers) connect(c *client) (net.Conn, error) {
	listener := s.listeners[c.port]
	if listener == nil {
		return nil, net.ErrClosed
	}
	conn, accepted := memnet.Pair(listener.Addr())
	if len(c.handshake.PeerCertificates) > 0 {
		accepted = certifiedConn{accepted, c.handshake}
	}
	if err := listener.Offer(context.Background(), accepted); err != nil {
		return nil, err
	}
	s.conns[c] = conn
	go func() {
		_, _ = io.Copy(c, conn) // however the copying ends, so does the connection
		_ = conn.Close()
		c.hangUp()
	}()
	return conn, nil
}

// certifiedConn shows an HTTP server the certificate of a client whose TLS has ended outside the twin's clock.
type certifiedConn struct {
	net.Conn
	handshake *tls.ConnectionState
}

// ConnectionState is where net/http gets Request.TLS from.
func (c certifiedConn) ConnectionState() tls.ConnectionState { return *c.handshake }
