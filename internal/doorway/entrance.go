// Package doorway lets programs on the wall clock use a server on a twin's clock.
//
// Goroutines outside the clock do all that touches a socket, and use only
// channels that were made outside. One goroutine inside waits on those channels.
// That wait holds the clock, and the goroutine lets it move by sleeping.
package doorway

import (
	"crypto/rand"
	"net"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
)

// Keys is what the twin's side of an entrance needs besides its socket.
type Keys struct {
	Cert, Key []byte
	Token     string
}

// Entrance is a loopback socket, made by a twin's parent for the twin to answer on.
type Entrance struct {
	Keys
	Socket  *os.File
	address string
}

// Listen returns a new entrance. The caller closes its Socket.
func Listen() (*Entrance, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close() //nolint:errcheck // Socket is a duplicate, and stays open
	e := &Entrance{Keys: Keys{Token: rand.Text()}, address: listener.Addr().String()}
	if e.Cert, e.Key, err = certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil); err != nil {
		return nil, err
	}
	e.Socket, err = listener.File()
	return e, err
}

// Kubeconfig returns a kubeconfig in which the twin is the only cluster.
func (e *Entrance) Kubeconfig(namespace string) ([]byte, error) {
	const name = "kubedry"
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + e.address, CertificateAuthorityData: e.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: e.Token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
	})
}
