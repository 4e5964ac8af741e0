package sandbox

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Listen returns the TCP listener that the pod reaches at address, whatever the address is. The host does not see it.
func (p *Pod) Listen(address netip.AddrPort) (net.Listener, error) {
	config := net.ListenConfig{Control: p.replaceSocket(p.socketAt(address.Addr(), unix.SOCK_STREAM))}
	listener, err := config.Listen(context.Background(), "tcp", address.String())
	if err != nil {
		return nil, err
	}
	p.closeWithPod(listener)
	return listener, nil
}

// ListenPacket is Listen for UDP.
func (p *Pod) ListenPacket(address netip.AddrPort) (net.PacketConn, error) {
	config := net.ListenConfig{Control: p.replaceSocket(p.socketAt(address.Addr(), unix.SOCK_DGRAM))}
	conn, err := config.ListenPacket(context.Background(), "udp", address.String())
	if err != nil {
		return nil, err
	}
	p.closeWithPod(conn)
	return conn, nil
}

// Dial connects from outside the pod to a TCP port at its first IP.
func (p *Pod) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	dialer := net.Dialer{Control: p.replaceSocket(socketRequest{Family: family(p.ips[0]), Type: unix.SOCK_STREAM})}
	return dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(p.ips[0], port).String())
}

// TakeUnanswered returns the TCP addresses outside the pod that it has tried in vain since the last call.
// Each is there once, in the order of the first tries. Only the first 64 are kept.
func (p *Pod) TakeUnanswered() []netip.AddrPort { return p.unanswered.take() }

// socketAt describes a socket that the pod reaches if it is bound to ip.
func (p *Pod) socketAt(ip netip.Addr, socketType int) socketRequest {
	inPod := ip.IsLoopback() || slices.Contains(p.ips, ip.Unmap())
	return socketRequest{Family: family(ip), Type: socketType, InPod: inPod}
}

// replaceSocket returns a hook for package net, which swaps a new socket for one from the helper before it is bound
// or connected. A socket stays in the network namespace in which it was made, whichever process uses it.
func (p *Pod) replaceSocket(wanted socketRequest) func(_, _ string, conn syscall.RawConn) error {
	return func(_, _ string, conn syscall.RawConn) error {
		_, files, err := p.call(request{Socket: &wanted})
		if err != nil {
			return err
		}
		defer closeFiles(files...)
		controlErr := conn.Control(func(fd uintptr) {
			err = errors.Join(
				unix.Dup3(int(files[0].Fd()), int(fd), unix.O_CLOEXEC),
				unix.SetNonblock(int(fd), true),
			)
			if err == nil && wanted.Type == unix.SOCK_STREAM {
				err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
			}
		})
		return errors.Join(controlErr, err)
	}
}

func (p *Pod) closeWithPod(socket io.Closer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sockets = append(p.sockets, socket)
}

func family(ip netip.Addr) int {
	if ip.Unmap().Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}
