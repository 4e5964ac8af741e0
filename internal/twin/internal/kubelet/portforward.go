package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	apiproxy "k8s.io/apimachinery/pkg/util/proxy"
	translator "k8s.io/apiserver/pkg/util/proxy"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"github.com/kubedry/kubedry/internal/twin/internal/memnet"
	"github.com/kubedry/kubedry/internal/twin/internal/network"
)

// forwarder connects to a pod's ports from inside it.
type forwarder []*console

func (f forwarder) PortForward(_ context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	var server network.Server
	if len(f) > 0 {
		server, _ = f[len(f)-1].stack.Listener(network.TCP(port))
	}
	if server.Serve == nil {
		return fmt.Errorf("failed to connect to localhost:%[1]d inside namespace: dial tcp4 127.0.0.1:%[1]d: connect: connection refused", port)
	}
	conn := server.Connect(netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	go func() {
		_, _ = io.Copy(conn, stream) // however it ends, the client has no more to say
		memnet.CloseWrite(conn)
	}()
	_, err := io.Copy(stream, conn)
	return errors.Join(err, conn.Close())
}

// servePortForward speaks SPDY, also inside a WebSocket.
func servePortForward(w http.ResponseWriter, r *http.Request, pod *corev1.Pod, consoles []*console) {
	serve := func(w http.ResponseWriter, r *http.Request) {
		asked, err := portforward.NewV4Options(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		portforward.ServePortForward(w, r, forwarder(consoles), pod.Name, string(pod.UID), asked, 0, streamCreationTimeout, portforward.SupportedProtocols)
	}
	if !wsstream.IsWebSocketRequestWithTunnelingProtocol(r) {
		serve(w, r)
		return
	}
	transport, address := inMemoryBackend(serve, r)
	translator.NewTunnelingHandler(apiproxy.NewUpgradeAwareHandler(address, transport, false, true, badGateway{})).ServeHTTP(w, r)
}

type badGateway struct{}

func (badGateway) Error(w http.ResponseWriter, _ *http.Request, err error) {
	http.Error(w, err.Error(), http.StatusBadGateway)
}
