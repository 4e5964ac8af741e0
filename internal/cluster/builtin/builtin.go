// Package builtin describes the built-in cluster, which a twin starts as when it is given no cluster to copy.
package builtin

import (
	"cmp"
	_ "embed"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/kube"
)

//go:embed system.yaml
var systemYAML []byte

// CSIDriver is the CSI driver of the built-in cluster.
const CSIDriver = "disk.lab.kubedry"

const (
	// DefaultWorkers is the number of worker nodes if the user gives none.
	DefaultWorkers = 3
	// MaxWorkers is the number of worker nodes that there are addresses for.
	MaxWorkers = 240
)

// These name objects in system.yaml.
const (
	// NetworkAgent is the DaemonSet that sets up each node's pod network.
	NetworkAgent = "calico-node"
	// ClusterDNS is the cluster IP of the DNS Service.
	ClusterDNS = "10.96.0.10"
)

// Node is a node of the built-in cluster before its kubelet has registered it.
type Node struct {
	Node       *corev1.Node
	StaticPods []*corev1.Pod
}

// SystemObjects returns the objects that are installed in the built-in cluster, in the order to create them.
func SystemObjects() (manifest.File, error) {
	return manifest.Decode("the built-in cluster", systemYAML)
}

// Nodes returns the control-plane node and then the workers, at a Kubernetes version. Zero workers means the default.
func Nodes(version string, workers int) []Node {
	control := newNode(controlPlaneName, 0, "zone-a")
	control.Labels[kube.ControlPlaneRole] = ""
	control.Labels[corev1.LabelNodeExcludeBalancers] = ""
	control.Spec.Taints = []corev1.Taint{{Key: kube.ControlPlaneRole, Effect: corev1.TaintEffectNoSchedule}}
	nodes := []Node{{Node: control, StaticPods: staticPods(version)}}
	for i := range cmp.Or(workers, DefaultWorkers) {
		name := fmt.Sprintf("worker-%d", i+1)
		zone := fmt.Sprintf("zone-%c", 'a'+i%3)
		nodes = append(nodes, Node{Node: newNode(name, i+1, zone)})
	}
	return nodes
}

// newNode returns a node whose address and pod CIDR follow from its index.
func newNode(name string, index int, zone string) *corev1.Node {
	allocatable := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("4"),
		corev1.ResourceMemory:           resource.MustParse("16Gi"),
		corev1.ResourcePods:             resource.MustParse("110"),
		corev1.ResourceEphemeralStorage: resource.MustParse("90Gi"),
	}
	// Capacity exceeds allocatable by the kubelet's hard eviction thresholds.
	capacity := allocatable.DeepCopy()
	capacity[corev1.ResourceMemory] = resource.MustParse("16484Mi")
	capacity[corev1.ResourceEphemeralStorage] = resource.MustParse("100Gi")
	podRange := fmt.Sprintf("10.244.%d.0/24", index)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   name,
			Labels: map[string]string{corev1.LabelTopologyRegion: "lab", corev1.LabelTopologyZone: zone},
		},
		Spec: corev1.NodeSpec{PodCIDR: podRange, PodCIDRs: []string{podRange}},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: allocatable,
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("192.0.2.%d", 10+index)},
				{Type: corev1.NodeHostName, Address: name},
			},
			NodeInfo: corev1.NodeSystemInfo{
				OperatingSystem: "linux", Architecture: "amd64", OSImage: "Simulated Linux",
				KernelVersion: "6.12.0", ContainerRuntimeVersion: "containerd://2.2.0",
			},
		},
	}
}
