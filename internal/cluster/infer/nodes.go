package infer

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// inferNodes makes up the nodes that pods run on. Each has room for anything, and
// the labels that its pods ask for.
func (c *Result) inferNodes() {
	for _, node := range snapshot.All[*corev1.Node](c.Objects) {
		if len(node.Status.Conditions) == 0 { // it was written by hand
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

func newLargeNode(name string) *corev1.Node {
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("1k"), corev1.ResourceMemory: resource.MustParse("16Ti"),
		corev1.ResourcePods: resource.MustParse("250"), corev1.ResourceEphemeralStorage: resource.MustParse("16Ti"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// fitNodeToPod makes node one that pod could have been scheduled to.
func fitNodeToPod(node *corev1.Node, pod *corev1.Pod) {
	maps.Copy(node.Labels, pod.Spec.NodeSelector)
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		terms := ptr.Deref(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{}).NodeSelectorTerms
		for _, term := range terms[:min(1, len(terms))] {
			for _, e := range term.MatchExpressions {
				if _, set := node.Labels[e.Key]; !set && (e.Operator == corev1.NodeSelectorOpIn || e.Operator == corev1.NodeSelectorOpExists) {
					node.Labels[e.Key] = cmp.Or(e.Values...)
				}
			}
		}
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		if _, set := node.Labels[spread.TopologyKey]; !set && spread.TopologyKey != corev1.LabelHostname {
			node.Labels[spread.TopologyKey] = unknownName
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
