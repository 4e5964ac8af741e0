package observe

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/cluster/leftout"
)

// This file adds what a twin leaves out, when it plays a slice of a cluster, to the figures that it bears on.

// SetLeftOut says that the observed cluster is a slice of a larger one. With nil it is whole.
func (o *Observer) SetLeftOut(leftOut *leftout.Expanded) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.leftOut = leftOut
}

// AllNodes returns Nodes, followed by the nodes that are not played.
func (s *State) AllNodes() []*corev1.Node {
	return append(slices.Clip(s.Nodes), s.leftOut.AllNodes()...)
}

// PodsLeftOut returns the pods that are not played. They have only what bears on other pods.
func (s *State) PodsLeftOut() []*corev1.Pod { return s.leftOut.AllPods() }

// AllPods returns Pods, followed by PodsLeftOut.
func (s *State) AllPods() []*corev1.Pod { return append(slices.Clip(s.Pods), s.PodsLeftOut()...) }

// withLeftOut has each DaemonSet of a new state count its pods on all nodes.
func (s *State) withLeftOut(leftOut *leftout.Expanded) *State {
	if leftOut == nil {
		return s
	}
	s.leftOut = leftOut
	for _, daemonSet := range leftOut.DaemonSets {
		if w := s.Workload(daemonSet.Object); w != nil {
			w.PodsLeftOut = daemonSet.Pods
			for _, count := range []*int{&w.Desired, &w.Ready, &w.Updated, &w.Available} {
				*count += daemonSet.Pods
			}
		}
	}
	return s
}

// addLeftOut does the same for a new history.
func (h *History) addLeftOut(leftOut *leftout.Expanded) {
	if leftOut == nil {
		return
	}
	h.resizes = slices.Clone(h.resizes)
	for _, daemonSet := range leftOut.DaemonSets {
		for i := range h.Ready[daemonSet.Object] {
			h.Ready[daemonSet.Object][i].Value += daemonSet.Pods
		}
		for i := range h.resizes {
			if h.resizes[i].workload == daemonSet.Object {
				h.resizes[i].Value += daemonSet.Pods
			}
		}
	}
}
