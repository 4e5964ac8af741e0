package standin

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/kube"
)

// nodeGroupLimits is what Cluster Autoscaler's flags and status say of its limits.
type nodeGroupLimits struct {
	// maxSize is the largest size of each node group, by the cloud's name for the group.
	maxSize map[string]int
	// maxTotal is the largest number of nodes in the cluster. Zero is no limit.
	maxTotal int
}

var (
	// nodesFlag matches --nodes=MIN:MAX:GROUP.
	nodesFlag    = regexp.MustCompile(`--nodes[= ]\d+:(\d+):(\S+)`)
	maxTotalFlag = regexp.MustCompile(`--max-nodes-total[= ](\d+)`)
	// poolLabel matches the keys of the labels with which clouds name a node's pool.
	poolLabel = regexp.MustCompile(`(node-?group|pool|instancegroup)(-name)?$`)
)

// clusterAutoscalerStatus is as much of Cluster Autoscaler's status as the stand-in reads.
type clusterAutoscalerStatus struct {
	NodeGroups []struct {
		Name   string
		Health struct{ MaxSize int }
	}
}

// readNodeGroupLimits reads Cluster Autoscaler's status ConfigMap and the flags in its Deployment. Either may be nil.
func readNodeGroupLimits(status *corev1.ConfigMap, deployment *appsv1.Deployment) nodeGroupLimits {
	limits := nodeGroupLimits{maxSize: map[string]int{}}
	if deployment != nil {
		for _, c := range deployment.Spec.Template.Spec.Containers {
			limits.readFlags(strings.Join(slices.Concat(c.Command, c.Args), " "))
		}
	}
	var reported clusterAutoscalerStatus
	if status == nil || yaml.Unmarshal([]byte(status.Data["status"]), &reported) != nil {
		return limits
	}
	for _, group := range reported.NodeGroups {
		limits.maxSize[group.Name] = group.Health.MaxSize
	}
	return limits
}

func (l *nodeGroupLimits) readFlags(commandLine string) {
	for _, match := range nodesFlag.FindAllStringSubmatch(commandLine, -1) {
		size, group := match[1], match[2]
		l.maxSize[group], _ = strconv.Atoi(size)
	}
	if match := maxTotalFlag.FindStringSubmatch(commandLine); match != nil {
		l.maxTotal, _ = strconv.Atoi(match[1])
	}
}

// poolOf returns the name that its cloud gives the pool of node, or "".
func poolOf(node *corev1.Node) string {
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		if poolLabel.MatchString(key) {
			return node.Labels[key]
		}
	}
	return ""
}

// maxSizeOf adds up the largest sizes of the node groups whose names contain pool.
func (l nodeGroupLimits) maxSizeOf(pool string) int {
	sum := 0
	for group, size := range l.maxSize {
		if strings.Contains(group, pool) {
			sum += size
		}
	}
	return sum
}

// allow reports whether Cluster Autoscaler manages nodes like template, and whether it may add one beside nodes.
// Clouds put the name of a pool into the names of its groups. If no group has the name of a pool in it,
// all the groups count as one, to which every worker belongs that is not Karpenter's.
func (l nodeGroupLimits) allow(template *corev1.Node, nodes []*corev1.Node) (isManaged, hasRoom bool) {
	belowTotal := l.maxTotal == 0 || len(nodes) < l.maxTotal
	if len(l.maxSize) == 0 {
		return true, belowTotal
	}
	hasGroup := func(node *corev1.Node) bool {
		pool := poolOf(node)
		return pool != "" && l.maxSizeOf(pool) > 0
	}
	if !slices.ContainsFunc(nodes, hasGroup) {
		workers := kube.Filter(nodes, func(node *corev1.Node) bool {
			return !kube.IsControlPlaneNode(node) && node.Labels[karpenterPoolLabel] == ""
		})
		return true, belowTotal && len(workers) < l.maxSizeOf("")
	}
	pool := poolOf(template)
	members := kube.Filter(nodes, func(node *corev1.Node) bool { return poolOf(node) == pool })
	return hasGroup(template), belowTotal && len(members) < l.maxSizeOf(pool)
}
