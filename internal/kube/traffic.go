package kube

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// AgentGrace is how long a node's routes and rules outlive the pod that keeps them.
// It is what makes the rolling update of an agent harmless, and is as long as
// BGP's graceful restart.
const AgentGrace = 2 * time.Minute

// AgentGap is a time in which nothing filled a role on a node.
type AgentGap struct {
	Node string
	Role AgentRole
	// Pod is the last pod that filled the role.
	Pod *corev1.Pod
	// Until is zero while the gap lasts.
	From, Until time.Time
}

// Broke reports whether, by now, the gap has outlasted AgentGrace.
func (g AgentGap) Broke(now time.Time) bool {
	if !g.Until.IsZero() {
		now = g.Until
	}
	return now.Sub(g.From) >= AgentGrace
}

// nodeRole is one role on one node.
type nodeRole struct {
	node string
	role AgentRole
}

// Traffic follows the network agents and Service proxies of a cluster. A node that never had
// such a pod is assumed to need none. The zero value is ready for concurrent use.
type Traffic struct {
	// Clock tells the cluster's time, if that is not this process's.
	Clock func() time.Time

	mu     sync.Mutex
	filled map[nodeRole]sets.Set[types.UID]
	gaps   []AgentGap
}

// Observe takes in a pod's new state, or its removal.
func (t *Traffic) Observe(pod *corev1.Pod, removed bool) {
	t.Set(pod, !removed && pod.DeletionTimestamp == nil && podutil.IsPodReady(pod))
}

// Set says whether a pod is at work, for a caller that knows better than the pod's status does.
func (t *Traffic) Set(pod *corev1.Pod, working bool) {
	role, ok := AgentRoleOf(pod)
	if !ok {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	at := nodeRole{pod.Spec.NodeName, role}
	if !working {
		wasLast := t.filled[at].Has(pod.UID) && t.filled[at].Len() == 1
		t.filled[at].Delete(pod.UID)
		if wasLast {
			t.gaps = append(t.gaps, AgentGap{Node: at.node, Role: role, Pod: pod, From: t.now()})
		}
		return
	}
	if t.filled == nil {
		t.filled = map[nodeRole]sets.Set[types.UID]{}
	}
	t.filled[at] = t.filled[at].Union(sets.New(pod.UID))
	for i, gap := range t.gaps {
		if gap.Node == at.node && gap.Role == role && gap.Until.IsZero() {
			t.gaps[i].Until = t.now()
		}
	}
}

// Gaps returns every gap so far, oldest first.
func (t *Traffic) Gaps() []AgentGap {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.gaps)
}

// OpenGap returns the gap that a role on a node is in, if any.
func (t *Traffic) OpenGap(node string, role AgentRole) (AgentGap, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, g := range t.gaps {
		if g.Node == node && g.Role == role && g.Until.IsZero() {
			return g, true
		}
	}
	return AgentGap{}, false
}

// Flows reports whether pods on node can be reached from other nodes.
func (t *Traffic) Flows(node string) bool {
	gap, open := t.OpenGap(node, NetworkAgent)
	return !open || !gap.Broke(t.now())
}

func (t *Traffic) now() time.Time {
	if t.Clock == nil {
		return time.Now()
	}
	return t.Clock()
}
