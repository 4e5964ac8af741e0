package slice

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/drivers"
)

// fewUnready is how many nodes of a zone may be unready before their share counts. It is from ComputeZoneState in
// k8s.io/kubernetes/pkg/controller/nodelifecycle/node_lifecycle_controller.go.
const fewUnready = 2

// reasonPreemptionFailed is what a kubelet gives a critical pod for which it finds no victims. It is
// UnexpectedAdmissionError in k8s.io/kubernetes/pkg/kubelet/lifecycle/predicate.go.
const reasonPreemptionFailed = "UnexpectedAdmissionError"

// addNodes adds what has happened to nodes, and on them, during an observation.
func (f *Footprint) addNodes(seen evidence.Observation) {
	f.addChangedNodes(seen.Before, seen.After)

	// A kubelet chooses its victims among the pods that are played.
	byChoice := []string{upstream.ReasonEvicted, upstream.ReasonPreempting, reasonPreemptionFailed}
	pods := slices.Concat(podsIn(seen.History.Rejected), podsIn(seen.History.Failed), podsIn(seen.History.Ended))
	for _, pod := range pods {
		if slices.Contains(byChoice, pod.Status.Reason) {
			f.DisturbedNodes = append(f.DisturbedNodes, pod.Spec.NodeName)
		}
	}

	isNew := func(pod *corev1.Pod) bool {
		old := observe.Find(seen.Before.Pods, pod.Namespace, pod.Name)
		return old == nil || old.UID != pod.UID || old.Spec.NodeName == ""
	}
	for _, pod := range kube.Filter(slices.Concat(pods, seen.After.Pods), isNew) {
		f.BoundTo = append(f.BoundTo, pod.Spec.NodeName)
		for i := range pod.Spec.Volumes {
			if drivers.ClaimName(pod, &pod.Spec.Volumes[i]) != "" {
				f.NewClaims[pod.Spec.NodeName]++
			}
		}
	}
}

func podsIn(events observe.Map[kube.Ref, []observe.PodEvent]) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, event := range slices.Concat(slices.Collect(maps.Values(events))...) {
		pods = append(pods, event.Pod)
	}
	return pods
}

func (f *Footprint) addChangedNodes(before, after *observe.State) {
	unready, newlyUnready := map[string]int{}, sets.New[string]()
	for _, node := range after.Nodes {
		old, zone := before.Node(node.Name), node.Labels[corev1.LabelTopologyZone]
		if old != nil && hasChanged(old, node) {
			f.DisturbedNodes = append(f.DisturbedNodes, node.Name)
		}
		if !observe.IsNodeReady(node) {
			unready[zone]++
			if observe.IsNodeReady(old) {
				newlyUnready.Insert(zone)
			}
		}
	}
	isLost := func(zone string) bool { return unready[zone] > fewUnready }
	f.LostZones = append(f.LostZones, kube.Filter(sets.List(newlyUnready), isLost)...)
}

func hasChanged(old, now *corev1.Node) bool {
	_, wasShort := observe.Pressure(old)
	_, isShort := observe.Pressure(now)
	return wasShort != isShort || observe.IsNodeReady(old) != observe.IsNodeReady(now)
}
