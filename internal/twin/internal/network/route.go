package network

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"syscall"
)

// ErrDropped is a packet that gets no answer at all. The caller waits out its own timeout.
var ErrDropped = errors.New("the packet was dropped")

// What a client is in doubt about.
const (
	outsideHost = "a host outside the cluster"
	// ApplicationReply is what a server that is a StandIn sends.
	ApplicationReply = "an application's reply"
)

// Client is a process that uses the network.
type Client struct {
	*Stack
	// OnGuess is told whenever an answer is made up.
	OnGuess func(what string)
}

// Route returns the server that would take a connection, or else ErrDropped or ECONNREFUSED.
// For a ping there is no server.
func (c Client) Route(ip netip.Addr, port Port) (Server, error) {
	if ip.IsLoopback() || ip.IsUnspecified() || slices.Contains(c.IPs, ip) && c.pod != nil {
		return c.accept(port, c.OnGuess)
	}
	to, err := c.translate(ip, port)
	if err != nil {
		return Server{}, err
	}
	target := c.fabric.stackAt(to.ip)
	if target == nil && !to.isAPI {
		c.OnGuess(outsideHost)
	}
	if !c.canSendTo(target) || target != nil && !target.canReceiveFrom(c.Stack) {
		return Server{}, ErrDropped
	}
	if !c.fabric.policiesPermit(c.Stack, target, to.ip, to.port) {
		if c.fabric.copied {
			c.OnGuess("whether the network enforces its policies")
		}
		return Server{}, ErrDropped
	}
	switch {
	case to.isAPI && !c.fabric.API.Accepts(to.port):
		return Server{}, syscall.ECONNREFUSED
	case to.isAPI:
		return c.fabric.API, nil
	case target != nil:
		return target.accept(to.port, c.OnGuess)
	}
	return c.fabric.outsideServer(to.ip, to.port)
}

func (s *Stack) accept(port Port, onGuess func(string)) (Server, error) {
	server, ok := s.Listener(port)
	if ok || port == (Port{}) {
		return server, nil
	}
	if s.pod == nil || slices.ContainsFunc(s.listeners(), func(l *listener) bool { return l.StandIn }) {
		onGuess("the ports that an application listens on")
	}
	return Server{}, syscall.ECONNREFUSED
}

// canSendTo reports whether packets get out of s and its node, towards a stack or, if that is nil, the outside.
func (s *Stack) canSendTo(to *Stack) bool {
	switch {
	case s.isDown():
		return false
	case s.pod == nil || to == s.node || to == s:
		return true
	}
	return s.node.forwards() && (to == nil || to.pod == nil || to.node == s.node || s.fabric.traffic.Flows(s.node.name))
}

// canReceiveFrom reports whether packets that have left another stack get to s.
func (s *Stack) canReceiveFrom(from *Stack) bool {
	switch {
	case s.isDown():
		return false
	case s.pod == nil || from == s.node || from == s:
		return true
	}
	flows := s.fabric.traffic.Flows
	return s.node.forwards() && (from.node == s.node || flows(s.node.name) && flows(from.node.name))
}

// UpstreamDNS is the resolver of the simulated nodes, and outsideAddress the one address that it gives out.
var (
	UpstreamDNS    = netip.MustParseAddr("192.0.2.3")
	outsideAddress = netip.MustParseAddr("198.19.0.1")
)

// unrouted has the ranges, besides the private ones, that lead nowhere.
var unrouted = []netip.Prefix{
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("198.18.0.0/16"),
	netip.MustParsePrefix("198.51.100.0/24"), netip.MustParsePrefix("203.0.113.0/24"), netip.MustParsePrefix("240.0.0.0/4"),
}

// outsideServer stands in for the rest of the world, where every public address answers pings, DNS and the web.
func (f *Fabric) outsideServer(ip netip.Addr, port Port) (Server, error) {
	public := ip.IsGlobalUnicast() && !ip.IsPrivate() && !slices.ContainsFunc(unrouted, func(p netip.Prefix) bool { return p.Contains(ip) })
	if !public && ip != UpstreamDNS || !slices.Contains([]int32{0, dnsPort, 80, 443}, port.Number) {
		return Server{}, ErrDropped
	}
	return Server{StandIn: true, Answer: f.answerFromOutside, Serve: ServeHTTP(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintln(w, "This reply stands in for a host outside the cluster. Nothing has left the lab.")
	}))}, nil
}
