package node

import (
	"net/netip"
	"sync"
	"sync/atomic"
)

// spareRanges numbers the pod ranges made up for nodes that have none.
var spareRanges atomic.Uint32

// addressPool hands out a node's pod IPs in turn, as the host-local plugin does.
type addressPool struct {
	mu     sync.Mutex
	prefix netip.Prefix
	last   netip.Addr
	taken  map[string]bool
}

func newAddressPool(cidr string) *addressPool {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil {
		n := spareRanges.Add(1)
		prefix = netip.PrefixFrom(netip.AddrFrom4([4]byte{100, byte(64 + n>>8), byte(n), 0}), 24)
	}
	return &addressPool{prefix: prefix, last: prefix.Addr().Next(), taken: map[string]bool{}}
}

// take returns a free address, or false if there is none.
func (p *addressPool) take() (string, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range len(p.taken) + 1 {
		// The first two addresses are the network and its gateway; the last is its broadcast.
		if p.last = p.last.Next(); !p.prefix.Contains(p.last.Next()) {
			p.last = p.prefix.Addr().Next().Next()
		}
		if ip := p.last.String(); !p.taken[ip] {
			p.taken[ip] = true
			return ip, true
		}
	}
	return "", false
}

func (p *addressPool) release(ip string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.taken, ip)
}
