//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

var errNotLinux = errors.New("a sandbox needs Linux; run kubedry in a Linux virtual machine")

// Check returns why no sandbox can be made here.
func Check(context.Context) error { return errNotLinux }

// HelperMain fails: only Linux has helpers.
func HelperMain() int { return 1 }

// Pod exists only on Linux.
type Pod struct{}

// NewPod returns the error of Check.
func NewPod(context.Context, PodConfig) (*Pod, error) { return nil, errNotLinux }

// Listen returns the error of Check.
func (*Pod) Listen(netip.AddrPort) (net.Listener, error) { return nil, errNotLinux }

// ListenPacket returns the error of Check.
func (*Pod) ListenPacket(netip.AddrPort) (net.PacketConn, error) { return nil, errNotLinux }

// Dial returns the error of Check.
func (*Pod) Dial(context.Context, uint16) (net.Conn, error) { return nil, errNotLinux }

// TakeUnanswered returns nothing.
func (*Pod) TakeUnanswered() []netip.AddrPort { return nil }

// Start returns the error of Check.
func (*Pod) Start(Container) (*Process, error) { return nil, errNotLinux }

// Close does nothing.
func (*Pod) Close() {}

// Process exists only on Linux.
type Process struct{}

// Wait returns the error of Check as a StartError.
func (*Process) Wait() Exit { return Exit{Code: 128, StartError: errNotLinux.Error()} }

// Terminate does nothing.
func (*Process) Terminate() {}

// Kill does nothing.
func (*Process) Kill() {}

// Activity returns no activity.
func (*Process) Activity() Activity { return Activity{} }
