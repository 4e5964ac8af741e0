package doorway

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// tick is the grain of the wall clock as the inside sees it.
	tick = 5 * time.Millisecond
	// mostUnread is how far a client may fall behind before it is dropped.
	mostUnread = 256 << 20
)

// Doorway is the twin's side of an entrance.
type Doorway struct {
	token    string
	arrivals chan arrival
	ticks    chan struct{}
	closed   chan struct{}
	// wall is the wall clock's time since Open.
	wall  atomic.Int64
	hurry atomic.Bool
	visit visit
}

// arrival is bytes from a client. With none it is the end of the connection.
type arrival struct {
	from *client
	data []byte
}

// Open accepts connections on an entrance's socket. It must be called outside the twin's clock.
func Open(socket *os.File, keys Keys) (*Doorway, error) {
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	cert, err := tls.X509KeyPair(keys.Cert, keys.Key)
	if err != nil {
		return nil, err
	}
	d := &Doorway{token: keys.Token, arrivals: make(chan arrival, 64), ticks: make(chan struct{}, 1), closed: make(chan struct{})}
	go d.accept(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{cert}}))
	go func() {
		defer listener.Close() //nolint:errcheck // nothing was written to it
		for start, ticker := time.Now(), time.Tick(tick); ; {
			select {
			case <-d.closed:
				return
			case <-ticker:
				d.wall.Store(int64(time.Since(start)))
				nudge(d.ticks)
			}
		}
	}()
	return d, nil
}

// Close takes no more requests, and lets the twin's clock run free.
func (d *Doorway) Close() { close(d.closed) }

func (d *Doorway) now() time.Duration { return time.Duration(d.wall.Load()) }

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (d *Doorway) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		c := &client{conn: conn, pending: make(chan struct{}, 1)}
		go c.drain()
		go d.receive(c)
	}
}

func (d *Doorway) receive(c *client) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := io.ReadAtLeast(c.conn, buffer, 1)
		select {
		case d.arrivals <- arrival{c, bytes.Clone(buffer[:n])}:
		case <-d.closed:
			err = net.ErrClosed
		}
		if err != nil {
			c.end()
			return
		}
	}
}

// client is a connection. Writing to it never blocks, so a client that stops reading cannot stop the clock.
type client struct {
	conn    net.Conn
	pending chan struct{}

	mu     sync.Mutex
	unread []byte
	ended  bool
}

func (c *client) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended || len(c.unread) > mostUnread {
		return 0, net.ErrClosed
	}
	c.unread = append(c.unread, data...)
	nudge(c.pending)
	return len(data), nil
}

func (c *client) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	nudge(c.pending)
}

func (c *client) drain() {
	defer c.conn.Close() //nolint:errcheck // the client has gone, or has all there is
	for range c.pending {
		c.mu.Lock()
		data, ended := c.unread, c.ended
		c.unread = nil
		c.mu.Unlock()
		if _, err := c.conn.Write(data); err != nil || ended {
			return
		}
	}
}
