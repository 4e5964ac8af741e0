package bridge

import (
	"crypto/tls"
	"net"
	"net/http"
)

// ServeOperators passes the requests that come to a listener to api, for as long as the process lives.
// It starts no pump. The caller must call Deliver or CallOut at each step of the twin's clock, and so sets its pace.
func (b *Bridge) ServeOperators(listener net.Listener, certificate tls.Certificate, api http.Handler) {
	b.startServers(map[port]http.Handler{operatorPort: api})
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	b.Go(func() { b.accept(listener, operatorPort, config) })
}

// Begin is Go, and returns a channel that the first delivery after the end of work closes. Unlike CallOut, a wait on
// that channel lets the twin's clock move. Some port must be served.
func (b *Bridge) Begin(work func()) <-chan struct{} {
	finished := make(chan struct{})
	b.Go(func() {
		work()
		b.arrivals <- arrival{finished: finished}
		signal(b.arrived)
	})
	return finished
}
