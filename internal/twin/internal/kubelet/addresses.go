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

// madeUpRanges counts the pod CIDRs that were made up for nodes that have none.
var madeUpRanges atomic.Uint32

// addressPool hands out a node's pod IPs in turn, as the CNI plugin host-local does. A pod gets one of each family.
type addressPool struct {
	mu       sync.Mutex
	prefixes []netip.Prefix
	// last has, for each prefix, the address that was last tried.
	last  []netip.Addr
	taken sets.Set[string]
}

// newAddressPool uses the node's pod CIDRs. If it has none, one is made up for the family of each of its addresses.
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
			p.prefixes = append(p.prefixes, madeUpRange(n, ip))
		}
	}
	for _, prefix := range p.prefixes {
		p.last = append(p.last, prefix.Addr().Next())
	}
	return p
}

// madeUpRange returns the nth range in the family of hostIP: a /64 after fd00::, or a /24 after 100.64.0.0.
func madeUpRange(n uint32, hostIP string) netip.Prefix {
	if netutils.IsIPv6String(hostIP) {
		return netip.PrefixFrom(netip.AddrFrom16([16]byte{0: 0xfd, 6: byte(n >> 8), 7: byte(n)}), 64)
	}
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{100, byte(64 + n>>8), byte(n), 0}), 24)
}

// take reserves and returns a free address of each range. It returns nil if any range is full.
func (p *addressPool) take() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var ips []string
	for i, prefix := range p.prefixes {
		for range len(p.taken) + 1 {
			p.last[i] = nextPodIP(prefix, p.last[i])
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

// nextPodIP returns the address after last, and wraps round at the end of the range. It leaves out the range's first
// two addresses, which are the network and its gateway, and the last, which is its broadcast address.
func nextPodIP(prefix netip.Prefix, last netip.Addr) netip.Addr {
	next := last.Next()
	if !prefix.Contains(next.Next()) {
		return prefix.Addr().Next().Next()
	}
	return next
}

// claim reserves the addresses that a copied pod already has.
func (p *addressPool) claim(ips []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken.Insert(ips...)
}

// fallbackHostIP is for a node that has no address, since its pods still need a host IP.
const fallbackHostIP = "192.0.2.2"

func (p *addressPool) release(ips []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken.Delete(ips...)
}

// hostIPs returns the node's primary address of each family. It returns at least one address.
func (k *kubelet) hostIPs() []string {
	found, _ := utilnode.GetNodeHostIPs(k.initialNode) // it fails only if it finds none
	if len(found) == 0 {
		return []string{fallbackHostIP}
	}
	var ips []string
	for _, ip := range found {
		ips = append(ips, ip.String())
	}
	return ips
}
