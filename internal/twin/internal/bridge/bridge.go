// Package bridge joins a twin's virtual clock to the world on the wall clock, in both directions: clients' connections
// come in, and calls to the parent process go out.
//
// A goroutine on the twin's clock that waits on a socket, or on a channel that was made outside, holds the clock
// still. So goroutines outside the clock do all that touches a socket. One goroutine inside, the pump, waits on their
// channels and passes the bytes on to in-memory connections. It lets the clock move by sleeping, and so sets its pace.
package bridge

import (
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubedry/kubedry/internal/memnet"
)

// Ports is the listening sockets that a bridge serves with TLS. The zero value has none.
type Ports struct {
	// API is for clients of the Kubernetes API, and Control for the calls of a lab's users. Either may be nil.
	API, Control net.Listener
	Certificate  tls.Certificate
	// Token is the bearer token that a program and the callers of the control port must have.
	Token string
	// Tick is how often the twin looks at the wall clock.
	Tick time.Duration
}

// port tells the sockets of Ports apart.
type port int

const (
	apiPort port = iota
	controlPort
	operatorPort
)

// Bridge is the twin's side of the wall-clock world. All its channels are made outside the twin's clock.
type Bridge struct {
	token string
	tls   *tls.Config

	// arrivals has what clients have sent, in order. arrived is signalled after each send to it.
	arrivals chan arrival
	arrived  chan struct{}
	// ticked is signalled when the pump should look at the wall clock again.
	ticked chan struct{}
	// closed is closed by Close.
	closed chan struct{}
	// workers has a goroutine outside the clock ready for CallOut and Go.
	workers chan worker

	// elapsed is the wall-clock time since New, as a time.Duration.
	elapsed atomic.Int64
	apiDown atomic.Bool

	// mu makes deliveries keep their order. Its holder never sleeps.
	mu sync.Mutex
	// servers has no port until one is served.
	servers servers
}

// New returns a bridge that accepts connections on the ports. They are served once ServeProgram or ServeLab is called.
// New must be called outside the twin's clock, and the bridge's methods on it unless they say otherwise.
func New(ports Ports) *Bridge {
	b := &Bridge{
		token: ports.Token,
		// The API server checks a client's certificate, on the twin's clock.
		tls:      &tls.Config{Certificates: []tls.Certificate{ports.Certificate}, ClientAuth: tls.RequestClientCert},
		arrivals: make(chan arrival, 64),
		arrived:  make(chan struct{}, 1),
		ticked:   make(chan struct{}, 1),
		closed:   make(chan struct{}),
		workers:  make(chan worker),
		servers:  servers{listeners: map[port]*memnet.Listener{}, conns: map[*client]net.Conn{}},
	}
	go b.supplyWorkers()
	if ports.API != nil {
		go b.followWallClock(ports.API, ports.Tick)
	}
	if ports.Control != nil {
		go b.accept(ports.Control, controlPort, b.tls)
	}
	return b
}

// SetAPIDown drops the clients of the API port and refuses new ones, as a server that is down does, or lets them in
// again. It takes effect at the next tick.
func (b *Bridge) SetAPIDown(down bool) { b.apiDown.Store(down) }

// Close ends the pump and closes the API port, which lets the twin's clock run free. Calls out still work, and
// operators are still served. Close may be called once, on the twin's clock or outside it.
func (b *Bridge) Close() { close(b.closed) }

// wallTime returns the wall-clock time from New to the last tick.
func (b *Bridge) wallTime() time.Duration { return time.Duration(b.elapsed.Load()) }

// signal leaves a signal on a channel that has room for one. It never blocks, and signals do not add up.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
