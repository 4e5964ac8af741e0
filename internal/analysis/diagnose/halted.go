package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// onHalted reports whether pod is on a node that the change itself switched off.
func (j *judge) onHalted(pod *corev1.Pod) bool {
	return j.Change.PoweredOff(pod.Spec.NodeName) || j.Change.Rebooted(pod.Spec.NodeName)
}

// goesWithNodes reports whether w is a DaemonSet that lacks only the pods of nodes that were taken down, where nothing needs them.
func (j *judge) goesWithNodes(w *observe.Workload) bool {
	return w.Object.Is(kube.KindDaemonSet) && j.Change.TookDownNodes() && !slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool {
		node := j.After.Node(pod.Spec.NodeName)
		if node == nil {
			return true
		}
		_, up := nodeReady(node)
		return !kube.IsServing(pod) && (up || !j.Change.TookDown(node.Name))
	})
}

// diedWithNode explains a dip by the pods that were on a node when it was switched off.
func (j *judge) diedWithNode(old *observe.Workload) (cause, bool) {
	i := slices.IndexFunc(old.Pods, func(pod *corev1.Pod) bool { return kube.IsServing(pod) && j.Change.PoweredOff(pod.Spec.NodeName) })
	if i < 0 {
		return cause{}, false
	}
	pod := old.Pods[i]
	return cause{
		chain:   []link{linkTo(old.Object), podLink(pod), nodeLink(pod.Spec.NodeName)},
		message: "the node is down, and its pods are replaced only when their toleration of that runs out",
		fix:     "Run two replicas or more, and spread them over nodes and zones with topologySpreadConstraints.",
	}, true
}

// lostControlPlane judges halted nodes that ran the API server or etcd. The twin's own go on regardless.
func (j *judge) lostControlPlane() {
	for _, component := range []string{kube.APIServer, kube.Etcd} {
		members := slices.DeleteFunc(slices.Clone(j.Before.Pods), func(pod *corev1.Pod) bool {
			return kube.ControlPlaneComponent(pod) != component
		})
		first := slices.IndexFunc(members, j.onHalted)
		if first < 0 {
			continue
		}
		node := kube.KindNode.Named("", members[first].Spec.NodeName)
		f := report.Finding{
			Code: report.Outage, Object: node, Fix: "Run the control plane on three nodes, in three zones.",
			Summary:  "The Kubernetes API goes down with it, so nothing is scheduled, replaced or rerouted.",
			Evidence: []string{"The twin's own control plane runs on, so whatever else recovers here would not"},
		}
		left := len(slices.DeleteFunc(slices.Clone(members), j.onHalted))
		if !slices.ContainsFunc(members, func(pod *corev1.Pod) bool { return j.Change.PoweredOff(pod.Spec.NodeName) }) { // they are rebooted in turn
			left, f.Severity, f.Summary, f.Evidence = len(members)-1, report.Warning, "The Kubernetes API is down while it reboots.", nil
		}
		if needed := kube.Quorum(component, len(members)); left < needed {
			f.Cause = fmt.Sprintf("%s → Pod %s: %d of %d %s pods are left, and it needs %d", node, members[first].Name, left, len(members), component, needed)
			j.add(f)
		}
	}
}
