package bridge

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// The goroutines of this file run outside the twin's clock.

// maxUnread is how many bytes a client may fall behind before it is dropped.
const maxUnread = 256 << 20

// followWallClock shows the wall clock to the pump at each tick, until the bridge is closed. It also accepts the
// clients of the API port, and has that port closed while the API is down.
func (b *Bridge) followWallClock(listener net.Listener, tick time.Duration) {
	address := listener.Addr().String()
	go b.accept(listener, apiPort, b.tls)
	start := time.Now()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-b.closed:
			if listener != nil {
				_ = listener.Close()
			}
			return
		case <-ticker.C:
		}
		b.elapsed.Store(int64(time.Since(start)))
		signal(b.ticked)

		down := b.apiDown.Load()
		if down && listener != nil {
			_ = listener.Close()
			listener = nil
		} else if !down && listener == nil {
			listener = b.reopenAPIPort(address)
		}
	}
}

// reopenAPIPort returns nil if another process has taken the port. The next tick tries again.
func (b *Bridge) reopenAPIPort(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil
	}
	go b.accept(listener, apiPort, b.tls)
	return listener
}

// accept takes clients until listener is closed, and then hangs up on them.
func (b *Bridge) accept(listener net.Listener, port port, config *tls.Config) {
	listening, hangUpAll := context.WithCancel(context.Background())
	defer hangUpAll()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // the process has too many clients at the moment
			time.Sleep(100 * time.Millisecond)
			continue
		}
		c := &client{conn: tls.Server(conn, config), port: port, changed: make(chan struct{}, 1)}
		go c.send()
		go func() {
			release := context.AfterFunc(listening, c.hangUp)
			defer release()
			defer c.hangUp()
			b.receive(c)
		}()
	}
}

// receive queues what a client sends, and then the end of its connection.
func (b *Bridge) receive(c *client) {
	closed := b.closed
	if c.port == operatorPort {
		closed = nil
	}
	buffer := make([]byte, 32<<10)
	for {
		n, err := io.ReadAtLeast(c.conn, buffer, 1)
		if c.handshake == nil {
			c.handshake = new(c.conn.ConnectionState())
		}
		select {
		case b.arrivals <- arrival{from: c, data: bytes.Clone(buffer[:n])}:
			signal(b.arrived)
		case <-closed:
			return
		}
		if err != nil {
			return
		}
	}
}

// client is a connection from outside. Write and hangUp may be called on the twin's clock. They never block, so a
// client that stops reading cannot stop the clock.
type client struct {
	conn *tls.Conn
	port port
	// handshake is set before the client's first arrival.
	handshake *tls.ConnectionState
	// changed is signalled when unread or ended has changed.
	changed chan struct{}

	mu     sync.Mutex
	unread []byte
	ended  bool
}

func (c *client) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended || len(c.unread) > maxUnread {
		return 0, net.ErrClosed
	}
	c.unread = append(c.unread, data...)
	signal(c.changed)
	return len(data), nil
}

// hangUp has the connection closed once what was written so far has been sent.
func (c *client) hangUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	signal(c.changed)
}

// send moves what was written to the socket, until the connection ends.
func (c *client) send() {
	defer c.conn.Close() //nolint:errcheck // the client has gone, or has all there is
	for range c.changed {
		c.mu.Lock()
		data, ended := c.unread, c.ended
		c.unread = nil
		c.mu.Unlock()
		_, err := c.conn.Write(data)
		if err != nil || ended {
			return
		}
	}
}
