package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os/exec"
	"strconv"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// serviceProxy does kube-proxy's work for a Service with one port, in a real cluster that has no kube-proxy.
// It must run in the network namespace of the API server, which is also the gateway of the nodes.
type serviceProxy struct {
	client          kubernetes.Interface
	namespace, name string
}

// start gives the Service's address to the loopback interface, and forwards its connections until the process ends.
func (p serviceProxy) start(ctx context.Context) error {
	service, err := p.client.CoreV1().Services(p.namespace).Get(ctx, p.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	address := service.Spec.ClusterIP
	if output, err := exec.Command("ip", "address", "replace", address, "dev", "lo").CombinedOutput(); err != nil {
		return fmt.Errorf("adding the address of the Service %s: %w: %s", p.name, err, output)
	}
	listener, err := net.Listen("tcp", hostPort(address, service.Spec.Ports[0].Port))
	if err != nil {
		return err
	}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(ctx, caller)
		}
	}()
	return nil
}

func (p serviceProxy) forward(ctx context.Context, caller net.Conn) {
	defer func() { _ = caller.Close() }()
	endpoint, err := p.dialReadyEndpoint(ctx)
	if err != nil {
		log.Printf("Service %s/%s: %v", p.namespace, p.name, err)
		return
	}
	go func() {
		_, _ = io.Copy(endpoint, caller)
		_ = endpoint.Close()
	}()
	_, _ = io.Copy(caller, endpoint)
}

func (p serviceProxy) dialReadyEndpoint(ctx context.Context) (net.Conn, error) {
	ofService := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + p.name}
	list, err := p.client.DiscoveryV1().EndpointSlices(p.namespace).List(ctx, ofService)
	if err != nil {
		return nil, err
	}
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				return net.Dial("tcp", hostPort(endpoint.Addresses[0], *slice.Ports[0].Port))
			}
		}
	}
	return nil, errors.New("no endpoint is ready")
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
