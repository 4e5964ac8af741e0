package slice

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/kube"
)

// node is a Node, and the pods that are on it.
type node struct {
	*corev1.Node
	part *part
	pods []*object
	// csi is nil if the node has no CSINode.
	csi *storagev1.CSINode
	// nodeType is an index of index.nodeTypes.
	nodeType int
}

func isNode(o *object) bool {
	_, is := o.value.(*corev1.Node)
	return is
}

func (x *index) addNode(o *object) *part {
	n := &node{Node: o.value.(*corev1.Node), part: &part{}}
	if csi := x.byRef[kube.KindCSINode.Named("", n.Name)]; csi != nil {
		n.csi, _ = csi.value.(*storagev1.CSINode)
	}
	x.nodes[n.Name] = n
	return n.part
}

// sortNodes finds the types of the nodes.
func (x *index) sortNodes(assumed assumptions.File) {
	fullness := map[*node]float64{}
	var nodes []*node
	for _, n := range x.nodes {
		nodes, fullness[n] = append(nodes, n), n.fullness()
	}
	slices.SortFunc(nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(fullness[a], fullness[b]), cmp.Compare(a.Name, b.Name))
	})
	numbers := map[string]int{}
	for _, n := range nodes {
		description := x.describe(n, assumed)
		if _, isKnown := numbers[description]; !isKnown {
			numbers[description] = len(x.nodeTypes)
			x.nodeTypes = append(x.nodeTypes, nil)
		}
		n.nodeType = numbers[description]
		x.nodeTypes[n.nodeType] = append(x.nodeTypes[n.nodeType], n)
	}
}

// fullness returns the mean share of a node's CPU and memory that is requested, by which the scheduler mostly picks.
func (n *node) fullness() float64 {
	var shares float64
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		allocatable := n.Status.Allocatable[name]
		for _, o := range n.pods {
			if requested := o.pod.group.requests[name]; o.pod.isRunning() {
				shares += float64(requested.MilliValue()) / float64(max(1, allocatable.MilliValue()))
			}
		}
	}
	return shares / 2
}

func (p *podFacts) isRunning() bool { return p.group.like.Status.Phase == corev1.PodRunning }

// describe returns all about a node that bears on how a pod fares once it is there. The scheduler sees to the rest.
func (x *index) describe(n *node, assumed assumptions.File) string {
	// features has the node's DaemonSets and drivers, and the sysctls that its pods show it to allow.
	features := sets.New(n.Status.DeclaredFeatures...)
	for _, o := range n.pods {
		if daemonSet := x.daemonSetOf(o); daemonSet != nil {
			features.Insert(daemonSet.ref.String())
		}
		if security := o.pod.group.like.Spec.SecurityContext; security != nil {
			for _, sysctl := range security.Sysctls {
				features.Insert(sysctl.Name)
			}
		}
	}
	if n.csi != nil {
		for _, driver := range n.csi.Spec.Drivers {
			features.Insert(driver.Name)
		}
	}
	for _, handler := range n.Status.RuntimeHandlers {
		features.Insert(handler.Name)
	}
	for _, taint := range n.Spec.Taints {
		features.Insert(taint.ToString())
	}
	labels := []string{
		corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelTopologyZone, corev1.LabelNodeExcludeBalancers,
	}
	for _, label := range labels {
		if value, has := n.Labels[label]; has {
			features.Insert(label + "=" + value)
		}
	}
	info := n.Status.NodeInfo
	info.MachineID, info.SystemUUID, info.BootID, info.Swap = "", "", "", nil
	memoryInGiB := n.Status.Capacity.Memory().Value() >> 30
	rule := slices.IndexFunc(assumed.Nodes, func(rule assumptions.NodeRule) bool {
		return assumptions.Matches(rule.Match, n.Name)
	})
	return fmt.Sprintln(sets.List(features), info, memoryInGiB, x.copied.Kubelets[n.Name], rule, n.Spec.Unschedulable)
}

// volumeLimit returns how many volumes the strictest of a node's CSI drivers can attach.
func (n *node) volumeLimit() int {
	limit := math.MaxInt
	if n.csi != nil {
		for _, driver := range n.csi.Spec.Drivers {
			if driver.Allocatable != nil && driver.Allocatable.Count != nil {
				limit = min(limit, int(*driver.Allocatable.Count))
			}
		}
	}
	return limit
}

// claims counts the PersistentVolumeClaims of a node's pods.
func (n *node) claims() (count int) {
	for _, o := range n.pods {
		count += len(o.pod.claims)
	}
	return count
}
