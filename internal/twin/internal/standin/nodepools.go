package standin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quota "k8s.io/apiserver/pkg/quota/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

// karpenterPoolLabel is the label with which Karpenter names the NodePool of each of its nodes.
const karpenterPoolLabel = "karpenter.sh/nodepool"

var karpenterPools = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}

// nodePools knows of which nodes Karpenter or Cluster Autoscaler could add more.
type nodePools struct {
	env               Env
	configMaps        corelisters.ConfigMapLister
	karpenter         *installation
	clusterAutoscaler *installation
}

func newNodePools(env Env) nodePools {
	return nodePools{
		env:               env,
		configMaps:        env.Informers.Core().V1().ConfigMaps().Lister(),
		karpenter:         newInstallation(env.Informers, "karpenter"),
		clusterAutoscaler: newInstallation(env.Informers, "cluster-autoscaler"),
	}
}

// hasAutoscaler reports whether the autoscaler that would look after nodes like template is running.
func (p nodePools) hasAutoscaler(template *corev1.Node) bool {
	switch {
	case kube.IsControlPlaneNode(template):
		return false
	case template.Labels[karpenterPoolLabel] != "":
		return p.karpenter.isRunning(func() bool { return true }) // the label is a trace of Karpenter
	default:
		return p.clusterAutoscaler.isRunning(func() bool { return p.clusterAutoscalerStatus() != nil })
	}
}

// clusterAutoscalerStatus returns the ConfigMap in which Cluster Autoscaler reports its node groups, or nil.
func (p nodePools) clusterAutoscalerStatus() *corev1.ConfigMap {
	status, _ := p.configMaps.ConfigMaps(metav1.NamespaceSystem).Get("cluster-autoscaler-status")
	return status
}

// autoscalerOf names the autoscaler that would add a node like template, and reports whether its limits allow
// one more beside nodes. The name is empty if there is no such autoscaler.
func (p nodePools) autoscalerOf(
	ctx context.Context, template *corev1.Node, nodes []*corev1.Node,
) (name string, hasRoom bool) {
	if !p.hasAutoscaler(template) {
		return "", false
	}
	if template.Labels[karpenterPoolLabel] != "" {
		return "Karpenter", p.karpenterHasRoom(ctx, template, nodes)
	}
	limits := readNodeGroupLimits(p.clusterAutoscalerStatus(), p.clusterAutoscaler.readyDeployment())
	isManaged, hasRoom := limits.allow(template, nodes)
	if !isManaged {
		return "", false
	}
	return "Cluster Autoscaler", hasRoom
}

// karpenterPoolSpec is as much of a NodePool's spec as the stand-in reads.
type karpenterPoolSpec struct {
	Limits corev1.ResourceList `json:"limits"`
}

// karpenterHasRoom reports whether the NodePool of template stays within its limits with one more such node.
func (p nodePools) karpenterHasRoom(ctx context.Context, template *corev1.Node, nodes []*corev1.Node) bool {
	name := template.Labels[karpenterPoolLabel]
	pool, err := p.env.Clients.Dynamic.Resource(karpenterPools).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		// A NodePool that was copied has been deleted since. Any other was not read, and has no known limit.
		return !slices.ContainsFunc(p.env.Source.Objects, func(o snapshot.Object) bool {
			return o.Type.GroupResource() == karpenterPools.GroupResource() && o.Value.GetName() == name
		})
	}
	oneNode := corev1.ResourceList{"nodes": resource.MustParse("1")}
	used := quota.Add(template.Status.Capacity, oneNode)
	for _, node := range nodes {
		if node.Labels[karpenterPoolLabel] == name {
			used = quota.Add(quota.Add(used, node.Status.Capacity), oneNode)
		}
	}
	withinLimits, _ := quota.LessThanOrEqual(used, decodeField[karpenterPoolSpec](pool, "spec").Limits)
	return withinLimits
}
