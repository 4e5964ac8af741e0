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

// buildBuiltinCluster makes an empty twin the built-in cluster.
func (c *cluster) buildBuiltinCluster(ctx context.Context) error {
	nodes := builtin.Nodes(c.config.Version, c.config.Source.Workers)
	for _, node := range nodes {
		if err := c.registerBuiltinNode(ctx, node); err != nil {
			return err
		}
	}
	// Work takes no time on the virtual clock, so all pods would go to the first node to lose its taint.
	allReady := func(context.Context) (bool, error) {
		registered, err := c.informers.Core().V1().Nodes().Lister().List(labels.Everything())
		return len(registered) == len(nodes) && !slices.ContainsFunc(registered, hasNotReadyTaint), err
	}
	if err := wait.PollUntilContextTimeout(ctx, time.Second, time.Minute, false, allReady); err != nil {
		return fmt.Errorf("waiting for the nodes to be ready: %w", err)
	}
	return c.createSystemObjects(ctx)
}

// registerBuiltinNode starts a node's kubelet, and registers the built-in CSI driver on that node.
func (c *cluster) registerBuiltinNode(ctx context.Context, node builtin.Node) error {
	config := kubelet.NodeConfig{Node: node.Node, StaticPods: node.StaticPods, CNIDaemonSet: builtin.NetworkAgent}
	if err := c.fleet.Register(ctx, config); err != nil {
		return err
	}
	driver := storagev1.CSINodeDriver{Name: builtin.CSIDriver, NodeID: node.Node.Name}
	csiNode := &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: node.Node.Name},
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}},
	}
	_, err := c.client.StorageV1().CSINodes().Create(ctx, csiNode, metav1.CreateOptions{})
	return err
}

func hasNotReadyTaint(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}

// createSystemObjects installs the built-in cluster's add-ons, as kubeadm would.
func (c *cluster) createSystemObjects(ctx context.Context) error {
	system, err := builtin.SystemObjects()
	if err != nil {
		return err
	}
	client := dynamic.NewForConfigOrDie(c.Config())
	for _, object := range system.Objects {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		objects := client.Resource(resource).Namespace(object.GetNamespace())
		if _, err := objects.Create(ctx, object, metav1.CreateOptions{FieldManager: "kubeadm"}); err != nil {
			return fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}
