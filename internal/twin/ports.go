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
	// DrillToken is the bearer token of kube.DrillUser.
	DrillToken string
}

// ports is the listening sockets on loopback that a parent makes for its twin. The zero value has none.
type ports struct {
	// credentials is nil unless there is an API port. The twin makes its own for the operators' port.
	credentials *PortCredentials
	// files has the sockets in the order of their descriptors, from APIPortFD on. One that the twin lacks is nil.
	files [OperatorPortFD - APIPortFD + 1]*os.File
	// api and control say how to reach those two ports.
	api, control Endpoint
	// operators is the address of the operators' port.
	operators string
}

// openPorts opens the ports that a twin with these options needs. The caller must close them.
func openPorts(o Options) (*ports, error) {
	p := &ports{}
	var err error
	if o.Lab || o.Program != nil {
		err = p.openForUsers(o)
	}
	if err == nil && o.RunsOperators() {
		p.operators, err = p.listen(OperatorPortFD, 0)
	}
	if err != nil {
		p.close()
		return nil, fmt.Errorf("opening a port for the twin: %w", err)
	}
	return p, nil
}

// openForUsers opens the API port, and a lab's control port.
func (p *ports) openForUsers(o Options) error {
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return err
	}
	p.credentials = &PortCredentials{Cert: cert, Key: key, Token: rand.Text(), DrillToken: rand.Text()}
	open := func(fd, port int) (Endpoint, error) {
		address, err := p.listen(fd, port)
		return Endpoint{URL: "https://" + address, CA: cert, Token: p.credentials.Token}, err
	}
	p.api, err = open(APIPortFD, o.APIPort)
	if err == nil && o.Lab {
		p.control, err = open(ControlPortFD, 0)
	}
	return err
}

// listen makes the socket that the twin is to inherit as fd, on a port or on any free port for 0.
func (p *ports) listen(fd, port int) (address string, err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return "", err
	}
	defer listener.Close() //nolint:errcheck // the file is a duplicate, and stays open
	p.files[fd-APIPortFD], err = listener.File()
	return listener.Addr().String(), err
}

// close gives up this process's hold on the sockets. Without that, the API port would go on taking connections while
// the twin has it closed.
func (p *ports) close() {
	for _, file := range p.files {
		_ = file.Close() // nothing was written to it
	}
}
