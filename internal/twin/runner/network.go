package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/kubedry/kubedry/internal/twin/sandbox"
)

// maxConnections is how many connections a sandbox may have to the twin and to other programs. Each takes two
// descriptors of this process.
const maxConnections = 512

// podNetwork is what a sandbox can reach. The names of those Services are in its /etc/hosts. So each name that gets as
// far as its name server is one that the twin does not have.
type podNetwork struct {
	runner  *Runner
	program *program
	pod     *sandbox.Pod
	dns     net.PacketConn
	// slots has an entry for each open connection.
	slots chan struct{}

	mu        sync.Mutex
	listeners map[netip.AddrPort]net.Listener
	// routes has the addresses that lead to programs. Any other listener's leads to the twin's API.
	routes map[netip.AddrPort]Route
}

func (p *program) hostsFile() string      { return filepath.Join(p.dir, "hosts") }
func (p *program) resolvConfFile() string { return filepath.Join(p.dir, "resolv.conf") }

// nameServerFor returns an address that is reserved for documentation, and so is no Service's.
func nameServerFor(podIP netip.Addr) netip.Addr {
	if podIP.Is6() {
		return netip.MustParseAddr("2001:db8::53")
	}
	return netip.MustParseAddr("192.0.2.53")
}

func newPodNetwork(r *Runner, p *program, pod *sandbox.Pod) (*podNetwork, error) {
	server := nameServerFor(p.spec.IPs[0])
	err := errors.Join(
		os.WriteFile(p.resolvConfFile(), fmt.Appendf(nil, "nameserver %s\n", server), 0o644),
		os.WriteFile(p.hostsFile(), []byte(p.spec.Hosts), 0o644))
	if err != nil {
		return nil, err
	}
	dns, err := pod.ListenPacket(netip.AddrPortFrom(server, 53))
	if err != nil {
		return nil, err
	}
	n := &podNetwork{
		runner: r, program: p, pod: pod, dns: dns,
		slots: make(chan struct{}, maxConnections), listeners: map[netip.AddrPort]net.Listener{},
	}
	go n.denyNames()
	return n, nil
}

// set opens the addresses of a network to the sandbox, and closes all others. Connections that are open stay so.
func (n *podNetwork) set(network Network) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners == nil {
		return
	}
	wanted := map[netip.AddrPort]bool{}
	n.routes = map[netip.AddrPort]Route{}
	hosts := n.program.spec.Hosts
	for _, service := range append([]Service{network.API}, network.Services...) {
		for i, address := range service.Addresses {
			wanted[address] = true
			hosts += fmt.Sprintf("%s\t%s\n", address.Addr(), strings.Join(n.namesOf(service), "\t"))
			if i < len(service.Routes) {
				n.routes[address] = service.Routes[i]
			}
		}
	}
	for address, listener := range n.listeners {
		if !wanted[address] {
			_ = listener.Close()
			delete(n.listeners, address)
		}
	}
	// Whatever fails here is met by the program as a Service that cannot be reached, and is reported as that.
	for address := range wanted {
		if n.listeners[address] != nil {
			continue
		}
		if listener, err := n.pod.Listen(address); err == nil {
			n.listeners[address] = listener
			go n.accept(listener, address)
		}
	}
	_ = overwrite(n.program.hostsFile(), hosts)
}

// overwrite keeps the file itself, which is mounted, and never leaves it empty.
func overwrite(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Truncate(int64(len(text))), file.Close())
}

// namesOf returns the names by which the pod's search list would find a Service.
func (n *podNetwork) namesOf(service Service) []string {
	inCluster := service.Name + "." + service.Namespace
	names := []string{inCluster + ".svc." + service.Domain, inCluster + ".svc", inCluster}
	if service.Namespace == n.program.spec.Workload.Namespace {
		names = append(names, service.Name)
	}
	return names
}

func (n *podNetwork) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	_ = n.dns.Close()
	for _, listener := range n.listeners {
		_ = listener.Close()
	}
	n.listeners = nil
}

func (n *podNetwork) accept(listener net.Listener, address netip.AddrPort) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		select {
		case n.slots <- struct{}{}:
			go func() {
				defer func() { <-n.slots }()
				n.forward(conn, address)
			}()
		default:
			_ = conn.Close()
		}
	}
}

// forward joins a connection from the sandbox to what is behind its address, until either side hangs up.
func (n *podNetwork) forward(client net.Conn, address netip.AddrPort) {
	defer client.Close() //nolint:errcheck // nothing is left to send
	server, err := n.dial(n.runner.ctx, address)
	if err != nil {
		return
	}
	defer server.Close() //nolint:errcheck // nothing is left to send
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func (n *podNetwork) dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	n.mu.Lock()
	route, isProgram := n.routes[address]
	isOpen := n.listeners[address] != nil
	n.mu.Unlock()
	if isOpen && !isProgram {
		return new(net.Dialer).DialContext(ctx, "tcp", n.runner.options.API)
	}
	// A program of this machine is left out. Its ports are the machine's, where a sandbox must reach nothing.
	if target := n.runner.program(route.ID); isProgram && target != nil && target.spec.Program == "" {
		return target.place.dial(ctx, route.Port)
	}
	n.program.noteUnanswered(address.String())
	return nil, net.ErrClosed
}

// denyNames answers each query that there is no such name, and notes the name.
func (n *podNetwork) denyNames() {
	packet := make([]byte, 1500)
	for {
		size, from, err := n.dns.ReadFrom(packet)
		if err != nil {
			return
		}
		var message dnsmessage.Message
		if message.Unpack(packet[:size]) != nil || len(message.Questions) == 0 {
			continue
		}
		question := message.Questions[0]
		if question.Type == dnsmessage.TypeA || question.Type == dnsmessage.TypeAAAA {
			n.program.noteUnanswered(strings.TrimSuffix(question.Name.String(), "."))
		}
		header := dnsmessage.Header{
			ID: message.ID, Response: true, RecursionAvailable: true, RCode: dnsmessage.RCodeNameError,
		}
		reply := dnsmessage.Message{Header: header, Questions: message.Questions}
		if packed, err := reply.Pack(); err == nil {
			_, _ = n.dns.WriteTo(packed, from) // a resolver asks again
		}
	}
}
