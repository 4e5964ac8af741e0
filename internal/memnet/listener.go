package memnet

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

// Listener is a net.Listener that only its own Dial can reach.
type Listener struct {
	addr   *net.TCPAddr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// Listen returns a listener that claims to be on the loopback port. It opens no socket.
func Listen(port int) *Listener {
	return &Listener{
		addr:   &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port},
		conns:  make(chan net.Conn),
		closed: make(chan struct{}),
	}
}

// Pair returns the two ends of a connection. Both give addr as their own address and as their peer's.
func Pair(addr net.Addr) (client, server net.Conn) {
	up, down := newPipe(), newPipe()
	return &conn{in: down, out: up, addr: addr}, &conn{in: up, out: down, addr: addr}
}

// Dial connects to l, whatever the address.
func (l *Listener) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	client, server := Pair(l.addr)
	err := l.Offer(ctx, server)
	if errors.Is(err, net.ErrClosed) {
		return Refuse(ctx, network, address)
	}
	if err != nil {
		return nil, err
	}
	return client, nil
}

// Offer waits until Accept has returned conn. It returns net.ErrClosed if l is closed first.
func (l *Listener) Offer(ctx context.Context, conn net.Conn) error {
	select {
	case l.conns <- conn:
		return nil
	case <-l.closed:
		return net.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Addr implements net.Listener.
func (l *Listener) Addr() net.Addr { return l.addr }

// Refuse is a dialer that fails at once, as a closed port does. A dead peer must always refuse and never be slow.
// Upstream makes some calls under a lock, and waiting out a timeout there would freeze the clock:
// see k8s.io/kubernetes/pkg/controller/nodelifecycle/scheduler/rate_limited_queue.go for one.
func Refuse(_ context.Context, network, address string) (net.Conn, error) {
	return nil, &net.OpError{Op: "dial", Net: network, Addr: namedAddr(address), Err: refusedError{}}
}

// namedAddr is an address that has not been resolved.
type namedAddr string

func (namedAddr) Network() string  { return "tcp" }
func (a namedAddr) String() string { return string(a) }

// refusedError is ECONNREFUSED with the text that a real dial gives it.
type refusedError struct{}

func (refusedError) Error() string { return "connect: connection refused" }
func (refusedError) Unwrap() error { return syscall.ECONNREFUSED }

// conn is one end of a connection. Its writes never block, so it has no write deadline.
type conn struct {
	in, out *pipe
	addr    net.Addr
}

func (c *conn) Read(b []byte) (int, error)       { return c.in.Read(b) }
func (c *conn) Write(b []byte) (int, error)      { return c.out.Write(b) }
func (c *conn) LocalAddr() net.Addr              { return c.addr }
func (c *conn) RemoteAddr() net.Addr             { return c.addr }
func (c *conn) SetDeadline(t time.Time) error    { return c.SetReadDeadline(t) }
func (c *conn) SetWriteDeadline(time.Time) error { return nil }

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.setDeadline(t)
	return nil
}

// CloseWrite ends only the outgoing direction of a connection that this package made.
func CloseWrite(c net.Conn) { c.(*conn).out.close(io.EOF) }

func (c *conn) Close() error {
	c.in.close(net.ErrClosed)
	c.out.close(io.EOF)
	return nil
}
