package server

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubedry/kubedry/internal/cluster/infer"
	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/restore"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
)

// isCopy reports whether the twin started as a copy of a cluster, and not as the built-in one.
func (c *cluster) isCopy() bool { return c.config.Source.Copy != nil }

// placeholdersOf returns the placeholders that stand for credentials in a source's copy.
func placeholdersOf(src source.Source) *credential.Placeholders {
	if src.Copy == nil {
		return new(credential.Placeholders)
	}
	return src.Copy.Placeholders()
}

// readCopy decodes and completes the objects of the copy, and then drops its lists, which are big.
// For the built-in cluster it returns no objects.
func (c *cluster) readCopy() (*infer.Result, error) {
	if !c.isCopy() {
		return &infer.Result{}, nil
	}
	encoded := c.config.Source.Copy
	copied, err := infer.Complete(encoded)
	if err != nil {
		return nil, err
	}
	for _, list := range encoded.Lists {
		if len(list.Items) > 0 && !list.IsMetrics() && !restore.CanStore(list.Type) {
			c.unstoredKinds = append(c.unstoredKinds, list.GroupVersionKind().String())
		}
	}
	encoded.Lists = nil
	c.gaps = copied.Gaps
	c.leftOut = leftout.Expand(c.config.LeftOut)

	for _, node := range snapshot.All[*corev1.Node](copied.Objects) {
		if node.Status.NodeInfo.MachineID == "" { // no kubelet has reported this node
			kubelet.SetNodeDefaults(node)
		}
	}
	backdateLeases(copied.Objects)
	return copied, nil
}

// backdateLeases moves each renewal that lies in the future to the present. The node controller in
// k8s.io/kubernetes/pkg/controller/nodelifecycle/node_lifecycle_controller.go counts only a renewal that is later
// than the last one it saw, so it would take the Lease's node for lost.
func backdateLeases(copied []snapshot.Object) {
	now := time.Now()
	for _, lease := range snapshot.All[*coordinationv1.Lease](copied) {
		renewed := lease.Spec.RenewTime
		if renewed != nil && renewed.After(now) {
			renewed.Time = now
		}
	}
}

// adoptNodes has kubelets carry on with the copied pods. No controller may be running yet.
func (c *cluster) adoptNodes(ctx context.Context, copied []snapshot.Object) error {
	c.informers.Start(ctx.Done())
	c.informers.WaitForCacheSync(ctx.Done())
	core := c.informers.Core().V1()
	// Listing a cache cannot fail.
	pods, _ := core.Pods().Lister().List(labels.Everything())
	nodes, _ := core.Nodes().Lister().List(labels.Everything())
	c.behaviour.Learn(behaviour.Source{
		Taken:          c.config.Source.Copy.Taken,
		Pods:           pods,
		Objects:        copied,
		LeftOut:        c.leftOut,
		Kubelets:       c.config.Source.Copy.Kubelets,
		Gaps:           c.gaps,
		ConfigMaps:     core.ConfigMaps().Lister(),
		Secrets:        core.Secrets().Lister(),
		EndpointSlices: c.informers.Discovery().V1().EndpointSlices().Lister(),
		Jobs:           kube.JobsIn(c.informers.Batch().V1().Jobs().Lister()),
	})

	podsByNode := map[string][]*corev1.Pod{}
	for _, pod := range pods {
		podsByNode[pod.Spec.NodeName] = append(podsByNode[pod.Spec.NodeName], pod)
	}
	var kubelets errgroup.Group
	for _, node := range nodes {
		kubelets.Go(func() error { return c.fleet.Adopt(ctx, node, podsByNode[node.Name]) })
	}
	return kubelets.Wait()
}

// awaitAggregatedAPIs gives the API server time to find the copied APIServices available again, since it could not
// reach them while it started. A controller that started sooner would remember their absence.
func (c *cluster) awaitAggregatedAPIs(ctx context.Context) {
	allAnswer := func(context.Context) (bool, error) {
		_, _, err := c.client.Discovery().ServerGroupsAndResources()
		return err == nil, nil
	}
	// A timeout is no error: an API that was unavailable in the source never becomes available in the twin.
	_ = wait.PollUntilContextTimeout(ctx, time.Second, 10*time.Second, false, allAnswer)
}

// dropKind frees the copied objects of a built-in kind, once nothing will read them again.
func dropKind(copied *infer.Result, kind string) {
	copied.Objects = slices.DeleteFunc(copied.Objects, func(o snapshot.Object) bool {
		return !o.Type.IsCustom() && o.Type.Kind == kind
	})
}
