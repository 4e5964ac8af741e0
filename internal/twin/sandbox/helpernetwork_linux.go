package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	podLink     = "eth0"
	gatewayLink = "gateway"
	// linkTimeout is how long the kernel may take to bring up a link.
	linkTimeout = 10 * time.Second
)

var (
	// linkAddress is at both ends of the veth pair. A link without ARP sends to its own address, so none is looked up.
	linkAddress = net.HardwareAddr{0x02, 0, 0, 0, 0, 1}
	// gatewayIPs are where Dial's connections come from, by address family.
	gatewayIPs = map[int]netip.Addr{
		unix.AF_INET:  netip.MustParseAddr("169.254.1.1"),
		unix.AF_INET6: netip.MustParseAddr("fd6b:7562:6564::1"),
	}
)

// network is two network namespaces, joined by a veth pair. The helper and the containers are in the pod's.
// In the gateway's, every address but the pod's is local, so it answers or refuses each connection itself.
type network struct {
	ips     []netip.Addr
	gateway netns.NsHandle
}

func newNetwork(ips []netip.Addr) (*network, error) {
	n := &network{}
	hasIPv6 := readSysctl("net.ipv6.conf.default.disable_ipv6") == "0"
	for _, ip := range ips {
		if family(ip) == unix.AF_INET || hasIPv6 {
			n.ips = append(n.ips, ip.Unmap())
		}
	}
	if len(n.ips) == 0 {
		return nil, fmt.Errorf("it has no IP that this kernel supports: %v", ips)
	}
	err := onOwnThread(func() (err error) {
		n.gateway, err = netns.New()
		return err
	})
	if err != nil {
		return nil, err
	}

	if err := n.addLinks(); err != nil {
		return nil, err
	}
	if err := n.inGateway(n.setUpGateway); err != nil {
		return nil, fmt.Errorf("its gateway: %w", err)
	}
	if err := n.setUpPod(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), linkTimeout)
	defer cancel()
	return n, errors.Join(awaitLink(ctx, podLink), n.inGateway(func() error { return awaitLink(ctx, gatewayLink) }))
}

// addLinks makes both ends here and then moves one. That gives them different indexes, without which the kernel may
// take a second to notice that they are up (linkwatch_urgent_event in net/core/link_watch.c).
func (n *network) addLinks() error {
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.HardwareAddr = gatewayLink, linkAddress
	pair := netlink.NewVeth(attributes)
	pair.PeerName, pair.PeerHardwareAddr = podLink, linkAddress
	if err := netlink.LinkAdd(pair); err != nil {
		return fmt.Errorf("adding a veth pair: %w; if the kernel lacks it, run \"sudo modprobe veth\"", err)
	}
	return netlink.LinkSetNsFd(pair, int(n.gateway))
}

func (n *network) setUpGateway() error {
	loopback, link, err := bringUp(gatewayLink)
	if err != nil {
		return err
	}
	var errs []error
	for _, ip := range n.ips {
		toPod := netlink.Route{Table: unix.RT_TABLE_LOCAL, LinkIndex: link.Attrs().Index, Dst: only(ip)}
		toItself := netlink.Route{
			Table: unix.RT_TABLE_LOCAL, LinkIndex: loopback.Attrs().Index, Dst: everything(ip),
			Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST,
		}
		errs = append(errs,
			addAddress(link, gatewayIPs[family(ip)]), netlink.RouteReplace(&toPod), netlink.RouteReplace(&toItself))
		if ip.Is6() {
			errs = append(errs, writeSysctl("net.ipv6.ip_nonlocal_bind", "1")) // for IPv4 the local route is enough
		}
	}
	return errors.Join(errs...)
}

func (n *network) setUpPod() error {
	_, link, err := bringUp(podLink)
	if err != nil {
		return err
	}
	var errs []error
	for _, ip := range n.ips {
		toGateway := netlink.Route{
			LinkIndex: link.Attrs().Index, Dst: everything(ip),
			Gw: gatewayIPs[family(ip)].AsSlice(), Flags: int(netlink.FLAG_ONLINK),
		}
		errs = append(errs, addAddress(link, ip), netlink.RouteReplace(&toGateway))
	}
	return errors.Join(errs...)
}

// bringUp readies this thread's network namespace: its loopback, its end of the veth pair, and its low ports.
func bringUp(name string) (loopback, link netlink.Link, err error) {
	if loopback, err = netlink.LinkByName("lo"); err != nil {
		return nil, nil, err
	}
	if link, err = netlink.LinkByName(name); err != nil {
		return nil, nil, err
	}
	return loopback, link, errors.Join(
		netlink.LinkSetUp(loopback),
		netlink.LinkSetARPOff(link),
		netlink.LinkSetUp(link),
		writeSysctl("net.ipv4.ip_unprivileged_port_start", "0"),
	)
}

// awaitLink returns when a link no longer drops packets.
func awaitLink(ctx context.Context, name string) error {
	for ctx.Err() == nil {
		link, err := netlink.LinkByName(name)
		if err != nil || link.Attrs().OperState == netlink.OperUp {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return fmt.Errorf("the link %s did not come up", name)
}

func addAddress(link netlink.Link, ip netip.Addr) error {
	return netlink.AddrReplace(link, &netlink.Addr{IPNet: only(ip), Flags: unix.IFA_F_NODAD})
}

func only(ip netip.Addr) *net.IPNet { return netlink.NewIPNet(ip.AsSlice()) }

// everything returns the range of all addresses of ip's family.
func everything(ip netip.Addr) *net.IPNet {
	return &net.IPNet{IP: make(net.IP, ip.BitLen()/8), Mask: net.CIDRMask(0, ip.BitLen())}
}

// writeSysctl changes a setting of this thread's network namespace.
func writeSysctl(name, value string) error { return os.WriteFile(sysctlPath(name), []byte(value), 0) }

func (n *network) socket(r socketRequest) (socket *os.File, err error) {
	open := func() error {
		fd, err := unix.Socket(r.Family, r.Type|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return os.NewSyscallError("socket", err)
		}
		socket = os.NewFile(uintptr(fd), "socket")
		return nil
	}
	if r.InPod {
		err = open()
	} else {
		err = n.inGateway(open)
	}
	return socket, err
}

// watchRefusals returns a packet socket of the gateway that gets what the refusalFilter passes.
func (n *network) watchRefusals() (*os.File, error) {
	socket, err := n.socket(socketRequest{Family: unix.AF_PACKET, Type: unix.SOCK_DGRAM})
	if err != nil {
		return nil, fmt.Errorf("watching the pod's connections: %w", err)
	}
	instructions, err := bpf.Assemble(refusalFilter)
	if err != nil {
		return nil, err
	}
	var filter []unix.SockFilter
	for _, i := range instructions {
		filter = append(filter, unix.SockFilter{Code: i.Op, Jt: i.Jt, Jf: i.Jf, K: i.K})
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	const allProtocols = unix.ETH_P_ALL << 8 // in network byte order
	return socket, errors.Join(
		unix.SetsockoptSockFprog(int(socket.Fd()), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program),
		unix.Bind(int(socket.Fd()), &unix.SockaddrLinklayer{Protocol: allProtocols}),
	)
}

func (n *network) inGateway(work func() error) error {
	return onOwnThread(func() error {
		if err := netns.Set(n.gateway); err != nil {
			return err
		}
		return work()
	})
}

// onOwnThread does work on a thread that nothing uses afterwards, so it may change the thread's namespace.
func onOwnThread(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- work()
	}()
	return <-result
}
