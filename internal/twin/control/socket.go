package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
)

// FirstFD is the descriptor that the first of exec.Cmd's ExtraFiles has in the child.
const FirstFD = 3

// SocketPair returns the two ends of a new connection: one for this process, and one for a child's ExtraFiles.
// No other child inherits either. The caller must close childEnd once the child has started, or its own end would
// not see the child end.
func SocketPair() (ownEnd net.Conn, childEnd *os.File, err error) {
	// Only Linux can set close-on-exec atomically. The lock keeps other goroutines from starting a process meanwhile.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("making a socket pair: %w", err)
	}
	childEnd = os.NewFile(uintptr(fds[1]), "control socket")
	ownEnd, err = Inherit(fds[0])
	if err != nil {
		return nil, nil, errors.Join(err, childEnd.Close())
	}
	return ownEnd, childEnd, nil
}

// Inherit takes over the socket with the descriptor fd. This process's own children do not inherit it in turn.
func Inherit(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "control socket")
	defer file.Close() //nolint:errcheck // the connection has its own duplicate
	return net.FileConn(file)
}

// http2Only is HTTP/2 without TLS, which lets many calls share one socket at a time.
func http2Only() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return protocols
}

// NewClient returns a client for the process that calls Serve on the other end of conn, which need not have begun
// yet. The client never dials. Closing conn ends it, and all its calls.
func NewClient(conn net.Conn) (Client, error) {
	const host = "kubedry.invalid"
	transport := &http.Transport{
		Protocols:          http2Only(),
		DisableCompression: true,
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}
	clientConn, err := transport.NewClientConn(context.Background(), "http", host+":80")
	if err != nil {
		return Client{}, err
	}
	return Client{URL: "http://" + host, Transport: clientConn}, nil
}

// Serve answers calls on conn until either end of it is closed. The contexts of the calls that are under way end
// then, and Serve returns once their handlers have.
func Serve(conn net.Conn, handler http.Handler) {
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	var handlers sync.RWMutex // each running handler holds it for reading
	server := &http.Server{
		Protocols:   http2Only(),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    log.New(io.Discard, "", 0), // a panic's message may quote a credential
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handlers.RLock()
			defer handlers.RUnlock()
			if ctx.Err() == nil {
				handler.ServeHTTP(w, r)
			}
		}),
	}
	listener := &singleListener{conn: closeNotifier{Conn: conn, onClose: hangUp}, closed: ctx.Done()}
	_ = server.Serve(listener) // its error only says that the connection has ended
	handlers.Lock()
	defer handlers.Unlock()
}

// closeNotifier is a connection that tells when the server has closed it, which the server does once reading fails.
type closeNotifier struct {
	net.Conn
	onClose func()
}

func (c closeNotifier) Close() error {
	c.onClose()
	return c.Conn.Close()
}

// singleListener accepts one connection, and fails when that has been closed.
type singleListener struct {
	conn     net.Conn
	accepted bool
	closed   <-chan struct{}
}

func (l *singleListener) Accept() (net.Conn, error) {
	if !l.accepted {
		l.accepted = true
		return l.conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *singleListener) Addr() net.Addr { return l.conn.LocalAddr() }
func (l *singleListener) Close() error   { return nil }
