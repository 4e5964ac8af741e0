package infer

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// inferNodes adds the Nodes that pods run on, if Nodes were not read. Each has room for anything, and the labels
// that its pods ask for. It also marks a Node that has no conditions as Ready.
func (c *Result) inferNodes() {
	for _, node := range snapshot.All[*corev1.Node](c.Objects) {
		if len(node.Status.Conditions) == 0 { // the Node was written by hand
			node.Status.Conditions = newLargeNode("").Status.Conditions
		}
	}
	if !c.Gaps.MayHide(kube.KindNode, "") {
		return
	}
	made := map[string]*corev1.Node{}
	for _, pod := range snapshot.All[*corev1.Pod](c.Objects) {
		name := pod.Spec.NodeName
		if name == "" {
			continue
		}
		if made[name] == nil {
			made[name] = newLargeNode(name)
			c.addImplied(made[name])
		}
		fitNodeToPod(made[name], pod)
	}
	if len(made) == 0 {
		c.addImplied(newLargeNode(unknownName))
	}
}

// newLargeNode returns a Ready node with more capacity than any workload asks for.
func newLargeNode(name string) *corev1.Node {
	room := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("1k"),
		corev1.ResourceMemory:           resource.MustParse("16Ti"),
		corev1.ResourcePods:             resource.MustParse("250"),
		corev1.ResourceEphemeralStorage: resource.MustParse("16Ti"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// fitNodeToPod gives a node the labels, resources and address that the pod needs to have been scheduled to it.
func fitNodeToPod(node *corev1.Node, pod *corev1.Pod) {
	maps.Copy(node.Labels, pod.Spec.NodeSelector)
	setIfMissing := func(key, value string) {
		if _, set := node.Labels[key]; !set {
			node.Labels[key] = value
		}
	}
	for _, requirement := range firstNodeAffinityTerm(pod).MatchExpressions {
		if requirement.Operator == corev1.NodeSelectorOpIn || requirement.Operator == corev1.NodeSelectorOpExists {
			setIfMissing(requirement.Key, cmp.Or(requirement.Values...))
		}
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		if spread.TopologyKey != corev1.LabelHostname {
			setIfMissing(spread.TopologyKey, unknownName)
		}
	}
	for name := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if _, listed := node.Status.Capacity[name]; !listed {
			node.Status.Capacity[name] = resource.MustParse("1P")
		}
	}
	if len(node.Status.Addresses) == 0 && pod.Status.HostIP != "" {
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: pod.Status.HostIP}}
	}
}

// firstNodeAffinityTerm returns the first term of a pod's required node affinity. A node need match only one term.
func firstNodeAffinityTerm(pod *corev1.Pod) corev1.NodeSelectorTerm {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return corev1.NodeSelectorTerm{}
	}
	required := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || len(required.NodeSelectorTerms) == 0 {
		return corev1.NodeSelectorTerm{}
	}
	return required.NodeSelectorTerms[0]
}
