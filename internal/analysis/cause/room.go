package cause

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file estimates the room on nodes. That only chooses between pieces of advice: the scheduler has decided.

// requestsOf returns what a pod takes of its node's allocatable resources.
func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	// A template's requests have not yet been defaulted from its limits.
	for name, limit := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		if _, requested := requests[name]; !requested {
			requests[name] = limit
		}
	}
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}

// eligibleNodes returns the nodes that a pod's selector, node affinity and tolerations let it use.
func eligibleNodes(s *observe.State, pod *corev1.Pod) []*corev1.Node {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	keepsPodsOff := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	return kube.Filter(s.AllNodes(), func(node *corev1.Node) bool {
		matches, _ := affinity.Match(node) // an affinity that cannot be read matches nothing
		_, tainted := schedulinghelpers.FindMatchingUntoleratedTaint(
			klog.Logger{}, node.Spec.Taints, pod.Spec.Tolerations, keepsPodsOff, true)
		return matches && !tainted
	})
}

// room has the resources that are free on some nodes, by their names.
type room map[string]corev1.ResourceList

// roomOn returns what the pods on some nodes leave free.
func roomOn(s *observe.State, nodes []*corev1.Node) room {
	free := room{}
	for _, node := range nodes {
		free[node.Name] = node.Status.Allocatable
	}
	for _, pod := range s.AllPods() {
		if left, counted := free[pod.Spec.NodeName]; counted && holdsNode(pod) {
			free[pod.Spec.NodeName] = quota.Subtract(left, requestsOf(pod))
		}
	}
	return free
}

// fitsInPlaceOf returns how many pods with those requests would fit on the nodes of some pods, once these are gone.
func (r room) fitsInPlaceOf(requests corev1.ResourceList, gone ...*corev1.Pod) int64 {
	freed := room{}
	for _, pod := range gone {
		node := pod.Spec.NodeName
		if _, counted := r[node]; !counted {
			continue
		}
		if freed[node] == nil {
			freed[node] = r[node]
		}
		freed[node] = quota.Add(freed[node], requestsOf(pod))
	}
	var count int64
	for _, free := range freed {
		count += timesIn(free, requests)
	}
	return count
}

// timesIn returns how often requests fit into free.
func timesIn(free, requests corev1.ResourceList) int64 {
	times := int64(math.MaxInt32)
	for name, request := range requests {
		if left := free[name]; request.MilliValue() > 0 {
			times = min(times, max(0, left.MilliValue())/request.MilliValue())
		}
	}
	return times
}

// exceedsEveryNode reports whether a pod has nodes that it may use, and requests more of a resource than any has.
func exceedsEveryNode(s *observe.State, pod *corev1.Pod, name corev1.ResourceName) bool {
	nodes, request := eligibleNodes(s, pod), requestsOf(pod)[name]
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
		return request.Cmp(node.Status.Allocatable[name]) <= 0
	})
}
