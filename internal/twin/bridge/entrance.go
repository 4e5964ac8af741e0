// Package bridge lets programs on the wall clock use a server on a twin's clock.
//
// Goroutines outside the clock do all that touches a socket, and use only
// channels that were made outside. One goroutine inside waits on those channels.
// That wait holds the clock, and the goroutine lets it move by sleeping.
package bridge

import (
	"crypto/rand"
	"net"
	"os"

	certutil "k8s.io/client-go/util/cert"
)

// Keys is what the twin's side of an entrance needs besides its socket.
type Keys struct {
	Cert, Key []byte
	Token     string
}

// Entrance is loopback sockets, made by a twin's parent for the twin to answer on.
type Entrance struct {
	Keys
	// Sockets and their URLs are the API's, and then the side door's if there is one.
	Sockets []*os.File
	URLs    []string
}

// Listen returns a new entrance with a socket on each port, or on any that is free for 0. The caller closes it.
func Listen(ports ...int) (e *Entrance, err error) {
	e = &Entrance{Keys: Keys{Token: rand.Text()}}
	for _, port := range ports {
		if err := e.listen(port); err != nil {
			e.Close()
			return nil, err
		}
	}
	e.Cert, e.Key, err = certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	return e, err
}

func (e *Entrance) listen(port int) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return err
	}
	defer listener.Close() //nolint:errcheck // the socket is a duplicate, and stays open
	socket, err := listener.File()
	if err == nil {
		e.Sockets, e.URLs = append(e.Sockets, socket), append(e.URLs, "https://"+listener.Addr().String())
	}
	return err
}

// Close gives up this process's hold on the sockets.
func (e *Entrance) Close() {
	for _, socket := range e.Sockets {
		_ = socket.Close() // nothing was written to it
	}
}
