package vfs

import (
	"syscall"
)

// entryCost is what a file or directory that a process makes counts for, besides its content.
const entryCost = 2 << 10

// charge charges a limiter for n as a node that stores some bytes, and releases the previous charge for n.
// If the limiter has no room, it changes nothing and returns ENOMEM. The lock must be held.
func (n *Node) charge(limiter *MemoryLimiter, kept int64) error {
	cost := entryCost + kept
	if limiter == n.limiter {
		if !limiter.Take(cost - n.charged) {
			return syscall.ENOMEM
		}
	} else {
		if !limiter.Take(cost) {
			return syscall.ENOMEM
		}
		n.limiter.Release(n.charged)
	}
	n.limiter, n.charged = limiter, cost
	return nil
}

// release gives back what n and all below it were charged. The lock must be held.
func (n *Node) release() {
	for below := range n.all {
		below.limiter.Release(below.charged)
		below.limiter, below.charged = nil, 0
	}
}

// Discard empties a directory that nothing will use again, and gives back the memory of its files.
func (n *Node) Discard() {
	mu.Lock()
	defer mu.Unlock()
	for below := range n.all {
		below.data = nil // a mount may still lead to it
	}
	for name := range n.children {
		n.detach(name).release()
	}
}
