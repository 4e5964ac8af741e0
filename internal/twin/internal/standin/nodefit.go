package standin

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerframework "k8s.io/kubernetes/pkg/scheduler/framework"
	netutils "k8s.io/utils/net"

	"github.com/kubedry/kubedry/internal/kube"
)

// passingTaint matches the taints that say what state a node is in, and not what it is for.
var passingTaint = regexp.MustCompile(`^(node\.(cloudprovider\.)?kubernetes\.io/|karpenter\.sh/)|ClusterAutoscaler$`)

// nodeLike returns a fresh node of model's kind. It is the serial'th to be added.
func nodeLike(model *corev1.Node, serial int) *corev1.Node {
	model = model.DeepCopy()
	name := fmt.Sprintf("added-%d", serial)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(model.Labels, labels.Set{corev1.LabelHostname: name})},
		Spec:       corev1.NodeSpec{Taints: slices.DeleteFunc(model.Spec.Taints, func(t corev1.Taint) bool { return passingTaint.MatchString(t.Key) })},
		Status:     corev1.NodeStatus{Capacity: model.Status.Capacity, Allocatable: model.Status.Allocatable, NodeInfo: model.Status.NodeInfo},
	}
	for _, address := range model.Status.Addresses {
		if address.Type != corev1.NodeInternalIP {
			continue
		}
		form := "198.51.100.%d"
		if netutils.IsIPv6String(address.Address) {
			form = "2001:db8::%d"
		}
		address.Address = fmt.Sprintf(form, serial)
		if !slices.Contains(node.Status.Addresses, address) {
			node.Status.Addresses = append(node.Status.Addresses, address)
		}
	}
	return node
}

// shapeOf is the same for nodes that would take the same pods.
func shapeOf(node *corev1.Node) string {
	like := nodeLike(node, 0)
	return fmt.Sprint(like.Labels, like.Spec.Taints, like.Status.Capacity.Cpu())
}

// fits reports whether pod could run on node beside others. It asks what a kubelet
// would, and of the rest only what is cheap to know: the scheduler has the last word.
func (c Cluster) fits(pod *corev1.Pod, node *corev1.Node, others []*corev1.Pod) bool {
	info := schedulerframework.NewNodeInfo(others...)
	info.SetNode(node)
	_, tainted := schedulinghelpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, pod.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, false)
	return !tainted && len(scheduler.AdmissionCheck(pod, info, false)) == 0 && !shuns(pod, others) && c.volumesReach(pod, node)
}

func shuns(pod *corev1.Pod, others []*corev1.Pod) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && slices.ContainsFunc(others, func(other *corev1.Pod) bool {
			return other.Namespace == pod.Namespace && selector.Matches(labels.Set(other.Labels))
		})
	})
}

func (c Cluster) volumesReach(pod *corev1.Pod, node *corev1.Node) bool {
	core := c.Informers.Core().V1()
	for _, ref := range kube.PodReferences(&pod.Spec) {
		if ref.Kind != kube.KindPersistentVolumeClaim {
			continue
		}
		claim, err := core.PersistentVolumeClaims().Lister().PersistentVolumeClaims(pod.Namespace).Get(ref.Name)
		if err != nil {
			return false
		}
		if pv, err := core.PersistentVolumes().Lister().Get(claim.Spec.VolumeName); err == nil && volume.CheckNodeAffinity(pv, node.Labels) != nil {
			return false
		}
	}
	return true
}
