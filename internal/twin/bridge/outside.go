package bridge

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubedry/kubedry/internal/wake"
)

// mostUnread is how far a client may fall behind before it is dropped.
const mostUnread = 256 << 20

// Doorway is the twin's side of an entrance.
type Doorway struct {
	token    string
	tls      *tls.Config
	arrivals chan arrival
	ticks    chan struct{}
	closed   chan struct{}
	// wall is the wall clock's time since Open.
	wall  atomic.Int64
	shut  atomic.Bool
	hurry atomic.Bool
	visit visit
}

// arrival is bytes from a client. With none it is the end of the connection.
type arrival struct {
	from *client
	data []byte
}

// Open accepts connections on an entrance's sockets, and shows the inside the wall
// clock in steps of tick. It must be called outside the twin's clock.
func Open(sockets []*os.File, keys Keys, tick time.Duration) (*Doorway, error) {
	cert, err := tls.X509KeyPair(keys.Cert, keys.Key)
	if err != nil {
		return nil, err
	}
	d := &Doorway{
		token: keys.Token, tls: &tls.Config{Certificates: []tls.Certificate{cert}},
		arrivals: make(chan arrival, 64), ticks: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	var listeners []net.Listener
	for _, socket := range sockets {
		listener, err := net.FileListener(socket)
		if err = errors.Join(err, socket.Close()); err != nil {
			return nil, err
		}
		listeners = append(listeners, listener)
		go d.accept(listener)
	}
	go d.keep(listeners[0], tick)
	return d, nil
}

// keep follows the wall clock, and has the first socket closed while the doorway is shut.
func (d *Doorway) keep(listener net.Listener, tick time.Duration) {
	address := listener.Addr().String()
	for start, ticker := time.Now(), time.Tick(tick); ; {
		ended := false
		select {
		case <-d.closed:
			ended = true
		case <-ticker:
			d.wall.Store(int64(time.Since(start)))
			wake.Up(d.ticks)
		}
		if shut := ended || d.shut.Load(); shut && listener != nil {
			_, listener = listener.Close(), nil
		} else if !shut && listener == nil {
			if listener, _ = net.Listen("tcp", address); listener != nil { // if the port has been taken, it tries again
				go d.accept(listener)
			}
		}
		if ended {
			return
		}
	}
}

// Shut drops the first socket's clients and refuses new ones, as a server that is down does, or lets them in again.
func (d *Doorway) Shut(shut bool) { d.shut.Store(shut) }

// Close takes no more requests, and lets the twin's clock run free.
func (d *Doorway) Close() { close(d.closed) }

func (d *Doorway) now() time.Duration { return time.Duration(d.wall.Load()) }

// accept takes clients until listener is closed, and then lets go of them.
func (d *Doorway) accept(listener net.Listener) {
	open, closed := context.WithCancel(context.Background())
	defer closed()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // there are too many clients just now
			time.Sleep(100 * time.Millisecond)
			continue
		}
		c := &client{conn: tls.Server(conn, d.tls), pending: make(chan struct{}, 1)}
		go c.drain()
		go func() {
			defer context.AfterFunc(open, c.end)()
			d.receive(c)
		}()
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
	wake.Up(c.pending)
	return len(data), nil
}

func (c *client) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	wake.Up(c.pending)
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
