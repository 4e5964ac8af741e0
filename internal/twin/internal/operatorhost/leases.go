package operatorhost

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
)

// A candidate for leader takes a Lease over once it has seen no renewal for the Lease's duration, on its own clock
// (k8s.io/client-go/tools/leaderelection). So no jump of the twin's clock costs a leader its Lease. But each start on a
// copy, and each upgrade, would take that long. So a Lease that no running program holds is given up for it.

// lease is a Lease that programs compete for. The Host's lock guards it.
type lease struct {
	// holder is nil if no running program has it. freed is then since when.
	holder *Program
	freed  wallTime
	// renewal is the request by which it was last written.
	renewal *apiRequest
	// candidates has the programs that have found it held by another.
	candidates []*Program
}

// offerLease is called before a program reads a Lease. It frees the Lease unless a running program holds it.
func (h *Host) offerLease(ctx context.Context, p *Program, q *apiRequest) {
	var mayWrite, isHeld bool
	h.locked(func() {
		p.lastLease = q.Name
		mayWrite = h.permissions.RulesOf(p.account(), q.Namespace).Allow("update", q.kind().resource, q.Name)
		l := h.leases[kube.KindLease.Named(q.Namespace, q.Name)]
		isHeld = l != nil && l.holder != nil
		if isHeld && l.holder != p && l.holder.workload == p.workload && !slices.Contains(l.candidates, p) {
			l.candidates = append(l.candidates, p)
		}
	})
	if isHeld || !mayWrite || q.Namespace == corev1.NamespaceNodeLease {
		return
	}
	leases := h.Client.CoordinationV1().Leases(q.Namespace)
	stored, err := leases.Get(ctx, q.Name, metav1.GetOptions{})
	if err != nil || ptr.Deref(stored.Spec.HolderIdentity, "") == "" {
		return
	}
	// If this fails, the program waits for the Lease to expire, as it would in a real cluster.
	patch := `{"metadata":{"resourceVersion":"` + stored.ResourceVersion + `"},"spec":{"holderIdentity":""}}`
	_, _ = leases.Patch(ctx, q.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
}

// noteLeaseWrite makes a program the holder of a Lease that it has written. The caller holds the lock.
func (h *Host) noteLeaseWrite(p *Program, q *apiRequest) {
	// A request to create a Lease has no name in its path. It follows the read that has found none.
	ref := kube.KindLease.Named(q.Namespace, cmp.Or(q.Name, p.lastLease))
	if h.leases[ref] == nil {
		h.leases[ref] = &lease{}
	}
	l := h.leases[ref]
	l.renewal = q
	if l.holder != p {
		l.holder = p
		h.traffic.expectMore() // a new leader now starts its controllers
	}
}

// releaseLeases is called when a program's process has ended.
func (h *Host) releaseLeases(p *Program) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.leases {
		l.candidates = slices.DeleteFunc(l.candidates, func(other *Program) bool { return other == p })
		if l.holder == p {
			l.holder, l.freed = nil, wallNow()
		}
	}
	h.traffic.stir()
}

// awaitedLeader returns a program that has yet to notice that it can become the leader, or nil, and for how long
// the Lease has been free. The caller holds the lock.
func (h *Host) awaitedLeader() (*Program, time.Duration) {
	for _, l := range h.leases {
		for _, candidate := range l.candidates {
			if l.holder == nil && !candidate.terminating && len(candidate.workload.newRefusals()) == 0 {
				return candidate, l.freed.age()
			}
		}
	}
	return nil, 0
}

// giveUpLeaderless gives up a program that has not taken a free Lease in good time.
func (h *Host) giveUpLeaderless() {
	var candidate *Program
	var free time.Duration
	h.locked(func() { candidate, free = h.awaitedLeader() })
	if candidate != nil && free > 2*h.generousWait() {
		const format = "It has not taken its free Lease in %s. A longer --operator-wait gives it more time."
		h.giveUp(candidate.workload, operators.Obstacle{Reason: fmt.Sprintf(format, free.Round(time.Second))})
	}
}
