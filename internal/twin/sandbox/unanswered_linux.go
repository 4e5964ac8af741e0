package sandbox

import (
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const maxUnanswered = 64

// The lengths of the headers that the gateway's kernel writes. They have no options.
const (
	ipv4HeaderLength = 20
	ipv6HeaderLength = 40
	tcpHeaderLength  = 20
)

// refusalFilter passes the packets with which the gateway refuses a connection: a reset that acknowledges a SYN has
// the sequence number zero (RFC 9293, section 3.10.7.1).
var refusalFilter = []bpf.Instruction{
	bpf.LoadExtension{Num: bpf.ExtType},
	bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: unix.PACKET_OUTGOING, SkipTrue: 13},
	bpf.LoadExtension{Num: bpf.ExtProto},
	bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.ETH_P_IPV6, SkipTrue: 3},

	bpf.LoadConstant{Dst: bpf.RegX, Val: ipv4HeaderLength},
	bpf.LoadAbsolute{Off: 9, Size: 1}, // IPv4's protocol
	bpf.Jump{Skip: 2},
	bpf.LoadConstant{Dst: bpf.RegX, Val: ipv6HeaderLength},
	bpf.LoadAbsolute{Off: 6, Size: 1}, // IPv6's next header

	bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: unix.IPPROTO_TCP, SkipTrue: 5},
	bpf.LoadIndirect{Off: 13, Size: 1},                         // the flags
	bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: 0x14, SkipTrue: 3}, // RST and ACK
	bpf.LoadIndirect{Off: 4, Size: 4},                          // the sequence number
	bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: 0, SkipTrue: 1},
	bpf.RetConstant{Val: ipv6HeaderLength + tcpHeaderLength},
	bpf.RetConstant{Val: 0},
}

// unansweredLog keeps the addresses at which the gateway has refused connections.
type unansweredLog struct {
	socket *os.File
	conn   syscall.RawConn

	mu        sync.Mutex
	addresses []netip.AddrPort
}

// newUnansweredLog takes over a non-blocking packet socket of the gateway, which has the refusalFilter.
func newUnansweredLog(socket *os.File) (*unansweredLog, error) {
	l := &unansweredLog{socket: socket}
	var err error
	if l.conn, err = socket.SyscallConn(); err != nil {
		closeFiles(socket)
		return nil, err
	}
	go l.conn.Read(func(fd uintptr) (done bool) { //nolint:errcheck // it ends with an error, when the socket is closed
		l.readRefusals(fd)
		return false
	})
	return l, nil
}

// readRefusals reads all the packets that are waiting.
func (l *unansweredLog) readRefusals(fd uintptr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	packet := make([]byte, ipv6HeaderLength+tcpHeaderLength)
	for {
		if _, _, err := unix.Recvfrom(int(fd), packet, unix.MSG_DONTWAIT); err != nil {
			return
		}
		address := sourceOf(packet)
		if len(l.addresses) < maxUnanswered && !slices.Contains(l.addresses, address) {
			l.addresses = append(l.addresses, address)
		}
	}
}

func sourceOf(packet []byte) netip.AddrPort {
	if version := packet[0] >> 4; version == 4 {
		ip := netip.AddrFrom4([4]byte(packet[12:]))
		return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(packet[ipv4HeaderLength:]))
	}
	ip := netip.AddrFrom16([16]byte(packet[8:]))
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(packet[ipv6HeaderLength:]))
}

// take includes every refusal that a program has seen, since the socket gets a packet before the pod does.
func (l *unansweredLog) take() []netip.AddrPort {
	_ = l.conn.Control(l.readRefusals) // a closed socket has nothing more
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.addresses
	l.addresses = nil
	return taken
}

func (l *unansweredLog) close() {
	_ = l.conn.Control(l.readRefusals)
	closeFiles(l.socket)
}
