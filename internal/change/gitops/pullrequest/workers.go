package pullrequest

import (
	"fmt"
	"maps"
	"math"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/cluster/builtin"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/release"
)

const (
	// fullShare is how much of the workers the base may request before they count as too few.
	// Their own agents take some of the rest, and pods never pack perfectly.
	fullShare = 0.85
	// roomyShare is how much of them it requests when more have been added.
	roomyShare = 0.5
)

// FitBuiltInCluster returns how many workers the built-in cluster needs to hold the base of a merge, or 0 if its usual
// ones do. The real cluster evidently holds the base, so a lack of room for that would be a false alarm.
// If it adds workers, it adds that assumption to the merge.
func FitBuiltInCluster(merge *gitops.Merge) int {
	nodes := builtin.Nodes(release.Embedded, 1)
	allocatable := nodes[len(nodes)-1].Node.Status.Allocatable
	filled := map[corev1.ResourceName]float64{} // how many workers the base fills, by each resource
	isHere := func(app *gitops.App) bool { return app.Destination == merge.Destination }
	for _, app := range kube.Filter(merge.Base, isHere) {
		for _, object := range app.Objects {
			if !kube.RefOf(object).Is(kube.KindDeployment, kube.KindStatefulSet, kube.KindReplicaSet) {
				continue
			}
			workload, err := gitops.Decode[appsv1.ReplicaSet](object) // all three have these fields
			if err != nil {
				continue // the API server will refuse it
			}
			replicas := float64(ptr.Deref(workload.Spec.Replicas, 1))
			for name, share := range sharesOf(workload.Spec.Template.Spec, allocatable) {
				filled[name] += replicas * share
			}
		}
	}
	most := max(filled[corev1.ResourceCPU], filled[corev1.ResourceMemory], filled[corev1.ResourcePods])
	if most <= fullShare*builtin.DefaultWorkers {
		return 0
	}
	workers := int(min(math.Ceil(most/roomyShare), builtin.MaxWorkers))
	merge.Assumptions = gitops.Assume(merge.Assumptions,
		"The base needs more room than the built-in cluster has, so that was given more", fmt.Sprintf("%d workers",
			workers))
	return workers
}

// sharesOf returns how much of a node's resources one pod requests. It returns nothing if the pod fits no such node.
func sharesOf(spec corev1.PodSpec, allocatable corev1.ResourceList) map[corev1.ResourceName]float64 {
	for i := range spec.Containers { // the API server would do this
		resources := &spec.Containers[i].Resources
		requests := resources.Limits.DeepCopy()
		if requests == nil {
			continue
		}
		maps.Copy(requests, resources.Requests)
		resources.Requests = requests
	}
	shares := map[corev1.ResourceName]float64{corev1.ResourcePods: 1 / allocatable.Pods().AsApproximateFloat64()}
	requests := resourcehelper.PodRequests(&corev1.Pod{Spec: spec}, resourcehelper.PodResourcesOptions{})
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		requested, available := requests[name], allocatable[name]
		if shares[name] = requested.AsApproximateFloat64() / available.AsApproximateFloat64(); shares[name] > 1 {
			return nil
		}
	}
	return shares
}
