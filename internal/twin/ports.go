package twin

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"

	certutil "k8s.io/client-go/util/cert"
)

// PortCredentials is what a twin needs to serve HTTPS on the listening sockets that it inherits.
type PortCredentials struct {
	// Cert and Key are in PEM. The certificate is self-signed.
	Cert, Key []byte
	// Token is the administrator's bearer token.
	Token string
}

// ports is the listening sockets on loopback that a parent makes for its twin. The zero value has none.
type ports struct {
	credentials *PortCredentials
	// files has the API port, and then the control port if there is one.
	files []*os.File
	// api and control say how to reach the two ports.
	api, control Endpoint
}

// openPorts opens the ports that a twin with these options needs. The caller must close them.
func openPorts(o Options) (*ports, error) {
	p := &ports{}
	if !o.Lab && o.Program == nil {
		return p, nil
	}
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return nil, err
	}
	p.credentials = &PortCredentials{Cert: cert, Key: key, Token: rand.Text()}
	p.api, err = p.listen(o.APIPort)
	if err == nil && o.Lab {
		p.control, err = p.listen(0)
	}
	if err != nil {
		p.close()
		return nil, fmt.Errorf("opening a port for the twin: %w", err)
	}
	return p, nil
}

// listen adds a socket on a port, or on any free port for 0.
func (p *ports) listen(port int) (Endpoint, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return Endpoint{}, err
	}
	defer listener.Close() //nolint:errcheck // the file is a duplicate, and stays open
	file, err := listener.File()
	if err != nil {
		return Endpoint{}, err
	}
	p.files = append(p.files, file)
	return Endpoint{URL: "https://" + listener.Addr().String(), CA: p.credentials.Cert, Token: p.credentials.Token}, nil
}

// close gives up this process's hold on the sockets. Without that, the API port would go on taking connections while
// the twin has it closed.
func (p *ports) close() {
	for _, file := range p.files {
		_ = file.Close() // nothing was written to it
	}
}
