package standin

import (
	"context"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
)

const karpenterPool = "karpenter.sh/nodepool"

var nodePools = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}

// pools knows which nodes Karpenter or Cluster Autoscaler could add more of.
type pools struct {
	Cluster
	karpenter, clusterAutoscaler *product
}

func newPools(c Cluster) (p pools, err error) {
	p.Cluster = c
	if p.karpenter, err = c.product("karpenter"); err == nil {
		p.clusterAutoscaler, err = c.product("cluster-autoscaler")
	}
	return p, err
}

// grower names the autoscaler that would add a node like model to nodes. It is
// empty if there is none, and full is set if there is one and it is at a limit.
func (p pools) grower(ctx context.Context, model *corev1.Node, nodes []*corev1.Node) (name string, full bool) {
	if kube.IsControlPlaneNode(model) {
		return "", false
	}
	if model.Labels[karpenterPool] != "" {
		if !p.karpenter.works(func() bool { return true }) {
			return "", false
		}
		return "Karpenter", !p.karpenterHasRoom(ctx, model, nodes)
	}
	status, err := p.Informers.Core().V1().ConfigMaps().Lister().ConfigMaps(metav1.NamespaceSystem).Get("cluster-autoscaler-status")
	if !p.clusterAutoscaler.works(func() bool { return err == nil }) {
		return "", false
	}
	limits := limitsOf(status, p.clusterAutoscaler.running())
	most, members, managed := limits.of(model, nodes)
	if !managed {
		return "", false
	}
	return "Cluster Autoscaler", members >= most || limits.total > 0 && len(nodes) >= limits.total
}

func (p pools) karpenterHasRoom(ctx context.Context, model *corev1.Node, nodes []*corev1.Node) bool {
	name := model.Labels[karpenterPool]
	pool, err := dynamic.NewForConfigOrDie(p.Config).Resource(nodePools).Get(ctx, name, metav1.GetOptions{})
	if err != nil { // it has been deleted, or else was never read
		return !slices.ContainsFunc(p.Copy, func(o snapshot.Object) bool {
			return o.Type.GroupResource() == nodePools.GroupResource() && o.Value.GetName() == name
		})
	}
	var used corev1.ResourceList
	for _, node := range append(slices.Clip(nodes), model) {
		if node.Labels[karpenterPool] == name {
			used = quota.Add(quota.Add(used, node.Status.Capacity), corev1.ResourceList{"nodes": resource.MustParse("1")})
		}
	}
	within, _ := quota.LessThanOrEqual(used, specOf[struct {
		Limits corev1.ResourceList `json:"limits"`
	}](pool).Limits)
	return within
}

// groupLimits is what Cluster Autoscaler says of its limits.
type groupLimits struct {
	// most is the largest size of each node group, by the cloud's name for it.
	most  map[string]int
	total int
}

var (
	groupFlag = regexp.MustCompile(`--nodes[= ]\d+:(\d+):(\S+)`)
	totalFlag = regexp.MustCompile(`--max-nodes-total[= ](\d+)`)
)

// limitsOf reads its status and its flags. Either may be nil.
func limitsOf(status *corev1.ConfigMap, deployment *appsv1.Deployment) groupLimits {
	limits := groupLimits{most: map[string]int{}}
	for _, c := range ptr.Deref(deployment, appsv1.Deployment{}).Spec.Template.Spec.Containers {
		line := strings.Join(slices.Concat(c.Command, c.Args), " ")
		for _, m := range groupFlag.FindAllStringSubmatch(line, -1) {
			limits.most[m[2]], _ = strconv.Atoi(m[1])
		}
		if m := totalFlag.FindStringSubmatch(line); m != nil {
			limits.total, _ = strconv.Atoi(m[1])
		}
	}
	var reported struct {
		NodeGroups []struct {
			Name   string
			Health struct{ MaxSize int }
		}
	}
	if status != nil && yaml.Unmarshal([]byte(status.Data["status"]), &reported) == nil {
		for _, group := range reported.NodeGroups {
			limits.most[group.Name] = group.Health.MaxSize
		}
	}
	return limits
}

// poolLabel matches the labels by which clouds name a node's pool.
var poolLabel = regexp.MustCompile(`(node-?group|pool|instancegroup)(-name)?$`)

func poolOf(node *corev1.Node) string {
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		if poolLabel.MatchString(key) {
			return node.Labels[key]
		}
	}
	return ""
}

// of returns how many nodes model's pool may have, and has. A group's name holds
// that of its pool. Where none does, all the groups and all their nodes count as one.
func (l groupLimits) of(model *corev1.Node, nodes []*corev1.Node) (most, members int, managed bool) {
	if len(l.most) == 0 {
		return math.MaxInt, 0, true
	}
	sizeOf := func(pool string) (sum int) {
		for group, most := range l.most {
			if strings.Contains(group, pool) {
				sum += most
			}
		}
		return sum
	}
	pool := poolOf(model)
	named := slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return poolOf(node) != "" && sizeOf(poolOf(node)) > 0 })
	if !named {
		pool = ""
	}
	for _, node := range nodes {
		if named && poolOf(node) == pool || !named && !kube.IsControlPlaneNode(node) && node.Labels[karpenterPool] == "" {
			members++
		}
	}
	return sizeOf(pool), members, !named || pool != "" && sizeOf(pool) > 0
}
