// Package leftout describes the part of a cluster that a twin does not play, when it plays only a slice.
//
// The twin's API server has none of these objects. Its scheduler, its kubelets and the analysis are told of them, since
// they take room and show which images exist. Package rehearse/slice decides what is left out.
package leftout

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/kube"
)

// Cluster is what a slice leaves out. All its pods are ready or have ended, and none of them will change.
type Cluster struct {
	Nodes      []*corev1.Node
	CSINodes   []*storagev1.CSINode
	Namespaces []*corev1.Namespace
	PodGroups  []PodGroup
	// PullSecrets has the Secrets with logins for registries.
	PullSecrets []*corev1.Secret
	// Incomplete has the namespaces of which some or all objects are left out, in order.
	Incomplete []string
	// DaemonSets has the DaemonSets that have pods on Nodes.
	DaemonSets []DaemonSet
	// NodeTypes has a number for each node, played or not. A pod would fare alike on two nodes with the same number.
	NodeTypes map[string]int
}

// PodGroup has pods that differ only in what a Pod says of each.
type PodGroup struct {
	// Like has their namespace, and the parts of their spec and status that bear on other pods.
	Like *corev1.Pod
	// LabelSets has the labels of the pods, which most replicas share.
	LabelSets []map[string]string
	Pods      []Pod
}

// Pod is one pod of a PodGroup.
type Pod struct {
	Name, Node string
	// LabelSet is an index of PodGroup.LabelSets.
	LabelSet int      `json:",omitempty"`
	IPs      []string `json:",omitempty"`
	// Memory is how many bytes the pod was measured to use.
	Memory int64 `json:",omitempty"`
}

// Add adds a pod with some labels, and sets its LabelSet.
func (g *PodGroup) Add(pod Pod, labels map[string]string) {
	const lookedAt = 8 // the pods of a large StatefulSet all have labels of their own
	first := g.LabelSets[:min(lookedAt, len(g.LabelSets))]
	pod.LabelSet = slices.IndexFunc(first, func(known map[string]string) bool { return maps.Equal(known, labels) })
	if pod.LabelSet < 0 {
		pod.LabelSet, g.LabelSets = len(g.LabelSets), append(g.LabelSets, labels)
	}
	g.Pods = append(g.Pods, pod)
}

// DaemonSet says how many of a DaemonSet's pods are left out.
type DaemonSet struct {
	Object kube.Ref
	Pods   int
}

// Expanded is a Cluster with an object for each pod. A nil *Expanded has nothing, as when the whole cluster is played.
type Expanded struct {
	Cluster
	pods   []*corev1.Pod
	byNode map[string]OnNode
}

// OnNode has the pods that are left out of one node, and have not ended.
type OnNode struct {
	Pods []*corev1.Pod
	IPs  []string
	// Memory is how many bytes they use together.
	Memory int64
}

// Expand makes the pods' objects. They share the memory of their group, and must not be changed. c may be nil.
func Expand(c *Cluster) *Expanded {
	if c == nil {
		return nil
	}
	e := &Expanded{Cluster: *c, byNode: map[string]OnNode{}}
	for _, group := range c.PodGroups {
		for _, member := range group.Pods {
			pod := group.object(member)
			e.pods = append(e.pods, pod)
			if pod.Status.Phase == corev1.PodRunning {
				on := e.byNode[member.Node]
				on.Pods, on.IPs = append(on.Pods, pod), append(on.IPs, member.IPs...)
				on.Memory += member.Memory
				e.byNode[member.Node] = on
			}
		}
	}
	return e
}

func (g PodGroup) object(member Pod) *corev1.Pod {
	pod := &corev1.Pod{Spec: g.Like.Spec, Status: g.Like.Status}
	pod.ObjectMeta = metav1.ObjectMeta{Namespace: g.Like.Namespace, Name: member.Name}
	pod.Labels = g.LabelSets[member.LabelSet]
	pod.UID = types.UID(pod.Namespace + "/" + pod.Name) // a dump may have no UIDs, or repeat them
	pod.Spec.NodeName = member.Node
	return pod
}

// AllPods returns the pods that are left out.
func (e *Expanded) AllPods() []*corev1.Pod {
	if e == nil {
		return nil
	}
	return e.pods
}

// AllNodes returns the nodes that are left out.
func (e *Expanded) AllNodes() []*corev1.Node {
	if e == nil {
		return nil
	}
	return e.Nodes
}

// MayHave reports whether an object may be among what is left out, by its namespace.
func (e *Expanded) MayHave(object kube.Ref) bool {
	if e == nil {
		return false
	}
	namespace := object.Namespace
	if object.Is(kube.KindNamespace) {
		namespace = object.Name
	}
	_, found := slices.BinarySearch(e.Incomplete, namespace)
	return found
}

// On returns what is left out of a node, which may itself be played.
func (e *Expanded) On(node string) OnNode {
	if e == nil {
		return OnNode{}
	}
	return e.byNode[node]
}

// Examples returns one pod of each group for each class of the nodes that the group has pods on.
func (e *Expanded) Examples(classOf func(node string) string) []*corev1.Pod {
	var examples []*corev1.Pod
	for _, group := range e.PodGroups {
		seen := map[string]bool{}
		for _, member := range group.Pods {
			if class := classOf(member.Node); !seen[class] {
				seen[class] = true
				examples = append(examples, group.object(member))
			}
		}
	}
	return examples
}
