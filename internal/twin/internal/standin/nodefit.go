package standin

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerframework "k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/kubedry/kubedry/internal/kube"
)

// nodeFitter estimates whether the scheduler would put a pod on a node that does not exist yet.
// It makes the kubelet's admission checks, and those of the scheduler's filters that are cheap.
// The scheduler has the last word once the node is there.
type nodeFitter struct {
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
}

func newNodeFitter(factory informers.SharedInformerFactory) nodeFitter {
	core := factory.Core().V1()
	return nodeFitter{claims: core.PersistentVolumeClaims().Lister(), volumes: core.PersistentVolumes().Lister()}
}

// fits reports whether pod could run on node beside others.
func (f nodeFitter) fits(pod *corev1.Pod, node *corev1.Node, others []*corev1.Pod) bool {
	info := schedulerframework.NewNodeInfo(others...)
	info.SetNode(node)
	return toleratesTaints(pod, node) &&
		len(scheduler.AdmissionCheck(pod, info, false)) == 0 &&
		!hasAntiAffinityTo(pod, others) &&
		f.volumesAreUsableOn(pod, node)
}

// toleratesTaints is the filter of
// k8s.io/kubernetes/pkg/scheduler/framework/plugins/tainttoleration/taint_toleration.go.
func toleratesTaints(pod *corev1.Pod, node *corev1.Node) bool {
	keepsPodsOff := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, untolerated := schedulinghelpers.FindMatchingUntoleratedTaint(
		klog.Logger{}, node.Spec.Taints, pod.Spec.Tolerations, keepsPodsOff, false)
	return !untolerated
}

// hasAntiAffinityTo reports whether a required anti-affinity term of pod selects one of others. They would share
// a node, so the term's topology key does not matter. It is a part of the filter of
// k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity/filtering.go.
func hasAntiAffinityTo(pod *corev1.Pod, others []*corev1.Pod) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	for _, term := range pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		if err != nil {
			continue
		}
		for _, other := range others {
			if other.Namespace == pod.Namespace && selector.Matches(labels.Set(other.Labels)) {
				return true
			}
		}
	}
	return false
}

// volumesAreUsableOn reports whether every claim of pod exists, and is unbound or has a volume that node can use.
func (f nodeFitter) volumesAreUsableOn(pod *corev1.Pod, node *corev1.Node) bool {
	for _, reference := range kube.PodReferences(&pod.Spec) {
		if reference.Kind != kube.KindPersistentVolumeClaim {
			continue
		}
		claim, err := f.claims.PersistentVolumeClaims(pod.Namespace).Get(reference.Name)
		if err != nil {
			return false
		}
		pv, err := f.volumes.Get(claim.Spec.VolumeName)
		if err == nil && volume.CheckNodeAffinity(pv, node.Labels) != nil {
			return false
		}
	}
	return true
}
