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
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/twin/internal/behaviour"
	"github.com/kubedry/kubedry/internal/twin/internal/controlplane/restore"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
)

// readCopy returns the source's objects, of which the built-in cluster has none.
func (c *cluster) readCopy() (*infer.Result, error) {
	if c.config.Source.Copy == nil {
		return &infer.Result{}, nil
	}
	copied, err := infer.Complete(c.config.Source.Copy)
	if err != nil {
		return nil, err
	}
	for _, list := range c.config.Source.Copy.Lists {
		if len(list.Items) > 0 && !list.IsMetrics() && !restore.CanStore(list.Type) {
			c.unstored = append(c.unstored, list.GroupVersionKind().String())
		}
	}
	c.config.Source.Copy.Lists = nil // they are big, and have been decoded
	for _, n := range snapshot.All[*corev1.Node](copied.Objects) {
		if n.Status.NodeInfo.MachineID == "" { // no kubelet has reported it
			kubelet.SetNodeDefaults(n)
		}
	}
	// After a renewal in the future, true ones would look stale and their node would be lost.
	for _, lease := range snapshot.All[*coordinationv1.Lease](copied.Objects) {
		if renewed := lease.Spec.RenewTime; renewed != nil && renewed.After(time.Now()) {
			renewed.Time = time.Now()
		}
	}
	c.gaps = copied.Gaps
	return copied, nil
}

// adoptNodes has kubelets carry on with the copied pods. No controller may be running yet.
func (c *cluster) adoptNodes(ctx context.Context, copied []snapshot.Object) error {
	core := c.informers.Core().V1()
	pods, _ := core.Pods().Lister().List(labels.Everything())
	nodes, _ := core.Nodes().Lister().List(labels.Everything())
	c.behaviour.Learn(behaviour.Source{
		Taken: c.config.Source.Copy.Taken, Pods: pods, Objects: copied, Kubelets: c.config.Source.Copy.Kubelets,
		ConfigMaps: core.ConfigMaps().Lister(), Secrets: core.Secrets().Lister(), EndpointSlices: c.informers.Discovery().V1().EndpointSlices().Lister(),
		Jobs: kube.JobsIn(c.informers.Batch().V1().Jobs().Lister()),
	})
	onNode := map[string][]*corev1.Pod{}
	for _, pod := range pods {
		onNode[pod.Spec.NodeName] = append(onNode[pod.Spec.NodeName], pod)
	}
	var kubelets errgroup.Group
	for _, n := range nodes {
		kubelets.Go(func() error { return c.fleet.Adopt(ctx, n, onNode[n.Name]) })
	}
	return kubelets.Wait()
}

// awaitAggregatedAPIs gives copied APIs, which could not be reached during the
// boot, time to be found healthy again. Controllers would remember their absence.
func (c *cluster) awaitAggregatedAPIs(ctx context.Context) {
	if c.config.Source.Copy == nil {
		return
	}
	// One that was dead in the source never will be.
	_ = wait.PollUntilContextTimeout(ctx, time.Second, 10*time.Second, false, func(context.Context) (bool, error) {
		_, _, err := c.client.Discovery().ServerGroupsAndResources()
		return err == nil, nil
	})
}

// dropKinds lets go of the bulk of a copy.
func dropKinds(copied *infer.Result, kinds ...string) {
	copied.Objects = slices.DeleteFunc(copied.Objects, func(o snapshot.Object) bool { return !o.Type.IsCustom() && slices.Contains(kinds, o.Type.Kind) })
}
