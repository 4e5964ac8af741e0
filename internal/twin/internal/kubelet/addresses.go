package kubelet

import (
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilnode "k8s.io/kubernetes/pkg/util/node"
	netutils "k8s.io/utils/net"
)

// spareRanges numbers the pod ranges made up for nodes that have none.
var madeUpRanges atomic.Uint32

// addressPool hands out a node's pod IPs in turn, as the host-local plugin does: one of each family.
type addressPool struct {
	mu       sync.Mutex
	prefixes []netip.Prefix
	last     []netip.Addr
	taken    sets.Set[string]
}

// newAddressPool takes the node's own ranges, or makes one up for the family of each of its addresses.
func newAddressPool(node *corev1.Node, hostIPs []string) *addressPool {
	p := &addressPool{taken: sets.New[string]()}
	for _, cidr := range slices.Compact(append([]string{node.Spec.PodCIDR}, node.Spec.PodCIDRs...)) {
		if prefix, err := netip.ParsePrefix(cidr); err == nil {
			p.prefixes = append(p.prefixes, prefix)
		}
	}
	if len(p.prefixes) == 0 {
		n := madeUpRanges.Add(1)
		for _, ip := range hostIPs {
			if netutils.IsIPv6String(ip) {
				p.prefixes = append(p.prefixes, netip.PrefixFrom(netip.AddrFrom16([16]byte{0: 0xfd, 6: byte(n >> 8), 7: byte(n)}), 64))
			} else {
				p.prefixes = append(p.prefixes, netip.PrefixFrom(netip.AddrFrom4([4]byte{100, byte(64 + n>>8), byte(n), 0}), 24))
			}
		}
	}
	for _, prefix := range p.prefixes {
		p.last = append(p.last, prefix.Addr().Next())
	}
	return p
}

// take returns free addresses, or nil if a range has none.
func (p *addressPool) take() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var ips []string
	for i, prefix := range p.prefixes {
		for range len(p.taken) + 1 {
			// The first two addresses are the network and its gateway; the last is its broadcast.
			if p.last[i] = p.last[i].Next(); !prefix.Contains(p.last[i].Next()) {
				p.last[i] = prefix.Addr().Next().Next()
			}
			if ip := p.last[i].String(); !p.taken.Has(ip) {
				ips = append(ips, ip)
				break
			}
		}
	}
	if len(ips) < len(p.prefixes) {
		return nil
	}
	p.taken.Insert(ips...)
	return ips
}

func (p *addressPool) claim(ips []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken.Insert(ips...)
}

func (p *addressPool) release(ips []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken.Delete(ips...)
}

// hostIPs returns the node's first internal address of each family.
func (k *kubelet) hostIPs() []string {
	found, _ := utilnode.GetNodeHostIPs(k.initialNode)
	ips := []string{"192.0.2.2"} // a node without an address still needs one for its pods
	for i, ip := range found {
		ips = append(ips[:i], ip.String())
	}
	return ips
}
