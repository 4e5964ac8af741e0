// Package network carries the connections and DNS queries of the simulated nodes and their pods. It routes Services
// as kube-proxy does, enforces NetworkPolicies, and answers names as CoreDNS does.
//
// A twin keeps one Fabric up to date, for its scripts and its users. The analysis makes one of any state of a cluster,
// to try the calls between workloads.
//
// Connections are in memory, and nothing here reaches the real network: a stand-in answers for all outside hosts.
package network

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/memnet"
)

// Fabric is the network of a cluster's nodes and pods.
type Fabric struct {
	// API is the server behind the Service "kubernetes".
	API Server

	objects Objects
	// copied is set for the copy of a real cluster, whose network may not behave as its API objects suggest.
	copied  bool
	traffic kube.Traffic

	mu     sync.Mutex
	stacks map[netip.Addr]*Stack
}

// NewFabric returns a network with nothing on it but the API server.
func NewFabric(objects Objects, api Server, copied bool) *Fabric {
	f := &Fabric{API: api, objects: objects, copied: copied, stacks: map[netip.Addr]*Stack{}}
	f.traffic.Settings.ConfigMap = objects.ConfigMap
	return f
}

// Stack is the network namespace of a node or a pod. It is safe for concurrent use.
type Stack struct {
	// IPs has the stack's addresses, which never change.
	IPs    []netip.Addr
	fabric *Fabric
	// node is the stack of the pod's node. A node's own stack points to itself, and its pod is nil.
	node *Stack
	pod  *corev1.Pod
	// name and forwards are set only for a node.
	name     string
	forwards func() bool

	// The fabric's lock guards the remaining fields.
	servers []*listener
	down    bool
	// staleRules has the rules that a node's proxy left behind when it stopped. It is nil while a proxy keeps them.
	staleRules *staleRules
}

// Port is what a connection is addressed to. The zero value is a ping.
type Port struct {
	Protocol corev1.Protocol
	Number   int32
}

// TCP returns the TCP port with a number.
func TCP(number int32) Port { return Port{corev1.ProtocolTCP, number} }

// Server is a program that listens on some ports.
type Server struct {
	// Accepts reports whether the server listens on a port.
	Accepts func(Port) bool
	// Serve handles a connection, and closes it. If it is nil, connections are closed at once.
	Serve func(net.Conn)
	// Answer handles a DNS query. It is nil unless the server is a DNS server.
	Answer func(Query) Answer
	// StandIn is set if the server's replies are made up.
	StandIn bool
	// VerifyCertificate, if set, returns the error of a client that checks the server's certificate for a host.
	VerifyCertificate func(host string) error
	// ForPort is for a program that serves each port in a way of its own. It returns the server of a port, if the
	// program listens there. If it is set, the other fields are not used.
	ForPort func(Port) (Server, bool)
}

// at returns the server that takes the connections to a port, if there is one.
func (server Server) at(port Port) (Server, bool) {
	if server.ForPort != nil {
		return server.ForPort(port)
	}
	return server, server.Accepts(port)
}

type listener struct {
	Server
	ctx context.Context
}

func (f *Fabric) attach(s *Stack, ips []string) *Stack {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, ip := range ips {
		if addr, err := netip.ParseAddr(ip); err == nil {
			s.IPs = append(s.IPs, addr)
			f.stacks[addr] = s
		}
	}
	return s
}

// AddNode puts a node on the network. The function forwards reports whether its net.ipv4.ip_forward is on.
func (f *Fabric) AddNode(name string, ips []string, forwards func() bool) *Stack {
	s := &Stack{fabric: f, name: name, forwards: forwards}
	s.node = s
	return f.attach(s, ips)
}

// AddOutsideHost puts a machine that is no node on the network, such as a load balancer. It can reach all pods.
// It returns false if a node, a pod or a Service has the address.
func (f *Fabric) AddOutsideHost(ip netip.Addr) (*Stack, bool) {
	if f.stackAt(ip) != nil || len(f.objects.ServicesAt(ip)) > 0 {
		return nil, false
	}
	return f.AddNode(ip.String(), []string{ip.String()}, func() bool { return true }), true
}

// AddPod returns the stack of a pod on node s, which is s itself if the pod is on the host's network.
func (s *Stack) AddPod(pod *corev1.Pod, ips []string) *Stack {
	if pod.Spec.HostNetwork {
		return s
	}
	return s.fabric.attach(&Stack{fabric: s.fabric, node: s, pod: pod}, ips)
}

// ClientOnly returns a stack from which a pod on node s makes connections. It takes none, and need not exist.
func (s *Stack) ClientOnly(pod *corev1.Pod, ip netip.Addr) *Stack {
	if pod.Spec.HostNetwork {
		return s
	}
	return &Stack{IPs: []netip.Addr{ip}, fabric: s.fabric, node: s, pod: pod}
}

// Remove takes a pod's own stack off the network.
func (s *Stack) Remove() {
	s.fabric.mu.Lock()
	defer s.fabric.mu.Unlock()
	for _, ip := range s.IPs {
		if s.pod != nil && s.fabric.stacks[ip] == s {
			delete(s.fabric.stacks, ip)
		}
	}
}

// SetDown cuts a node and its pods off the network, or brings them back. Service rules that no proxy keeps are lost.
func (s *Stack) SetDown(down bool) {
	s.fabric.mu.Lock()
	defer s.fabric.mu.Unlock()
	s.down = down
	if s.staleRules != nil {
		s.staleRules = &staleRules{}
	}
}

// SetPodWorking records whether a pod on node s is running. That matters if it is the node's network agent or its
// Service proxy: without the proxy, the node's Service rules stay as they are.
func (s *Stack) SetPodWorking(pod *corev1.Pod, working bool) {
	f := s.fabric
	f.traffic.Set(pod, working)
	var stale *staleRules
	if _, gone := f.traffic.OpenGap(s.name, kube.ServiceProxy); gone {
		stale = freeze(s.proxyRules())
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	s.staleRules = stale
}

// Listen makes a server take connections to the stack until ctx ends.
func (s *Stack) Listen(ctx context.Context, server Server) {
	s.fabric.mu.Lock()
	defer s.fabric.mu.Unlock()
	s.servers = append(slices.DeleteFunc(s.servers, (*listener).hasEnded), &listener{server, ctx})
}

func (l *listener) hasEnded() bool { return l.ctx.Err() != nil }

func (s *Stack) listeners() []*listener {
	s.fabric.mu.Lock()
	defer s.fabric.mu.Unlock()
	return kube.Filter(s.servers, func(l *listener) bool { return !l.hasEnded() })
}

// Listener returns the server that listens on a port. A simulated program takes precedence over a stand-in.
func (s *Stack) Listener(port Port) (found Server, ok bool) {
	for _, l := range s.listeners() {
		if server, listens := l.at(port); listens && (!ok || found.StandIn && !server.StandIn) {
			found, ok = server, true
		}
	}
	return found, ok
}

// Dial connects the API server's proxy to a pod. It returns nil if nothing answers there.
func (f *Fabric) Dial(to netip.AddrPort) net.Conn {
	target := f.stackAt(to.Addr())
	if target == nil || target.pod == nil || !f.traffic.Flows(target.node.name) {
		return nil
	}
	server, ok := target.Listener(TCP(int32(to.Port())))
	if !ok {
		return nil
	}
	return server.Connect(target.node.IPs[0])
}

func (s *Stack) isDown() bool {
	s.fabric.mu.Lock()
	defer s.fabric.mu.Unlock()
	return s.node.down
}

func (f *Fabric) stackAt(ip netip.Addr) *Stack {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stacks[ip]
}

// Connect returns a connection to server, from the given address.
func (server Server) Connect(from netip.Addr) net.Conn {
	client, accepted := memnet.Pair(&net.TCPAddr{IP: from.AsSlice()})
	if server.Serve == nil {
		_ = accepted.Close()
	} else {
		go server.Serve(accepted)
	}
	return client
}
