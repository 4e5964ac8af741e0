package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/kubedry/kubedry/internal/cluster/builtin"
	"github.com/kubedry/kubedry/internal/twin/internal/kubelet"
)

// buildLab makes an empty twin the built-in cluster.
func (c *cluster) buildLab(ctx context.Context) error {
	machines := builtin.Nodes(c.config.Version, c.config.Source.Workers)
	for _, m := range machines {
		if err := c.fleet.Register(ctx, kubelet.NodeConfig{Node: m.Node, StaticPods: m.StaticPods, CNIDaemonSet: builtin.NetworkAgent}); err != nil {
			return err
		}
		if _, err := c.client.StorageV1().CSINodes().Create(ctx, &storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: m.Node.Name},
			Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: builtin.CSIDriver, NodeID: m.Node.Name}}},
		}, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	// Work takes no time here, so pods would all go to the first node to lose its taint.
	if err := wait.PollUntilContextTimeout(ctx, time.Second, time.Minute, false, func(context.Context) (bool, error) {
		nodes, err := c.informers.Core().V1().Nodes().Lister().List(labels.Everything())
		return len(nodes) == len(machines) && !slices.ContainsFunc(nodes, func(n *corev1.Node) bool {
			return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
		}), err
	}); err != nil {
		return fmt.Errorf("waiting for the nodes to be ready: %w", err)
	}

	system, err := builtin.SystemObjects()
	if err != nil {
		return err
	}
	client := dynamic.NewForConfigOrDie(c.Config())
	for _, object := range system.Objects {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		if _, err := client.Resource(resource).Namespace(object.GetNamespace()).Create(ctx, object, metav1.CreateOptions{FieldManager: "kubeadm"}); err != nil {
			return fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}
