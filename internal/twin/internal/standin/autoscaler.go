package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

const (
	// A node arrives scanPeriod and bootTime after a pod is found to need it.
	scanPeriod, bootTime = 10 * time.Second, 80 * time.Second
	// givenUpOn is how long a pod of the source must have waited to show that no node is coming.
	givenUpOn = 5 * time.Minute
	// expendable is the priority below which pods get no node.
	expendable = -10
	// mostAdded bounds the work where no limit is known.
	mostAdded = 200
)

// nodeAutoscaler adds nodes for pods that cannot be scheduled, where the source has something that would.
type nodeAutoscaler struct {
	pools
	added []*addedNode

	mu sync.Mutex
	// models has one node of each shape, as it was before any change, and drivers has their CSINodes.
	models  map[string]*corev1.Node
	drivers map[string]*storagev1.CSINode
	awaited map[types.UID]time.Time
}

type addedNode struct {
	node, model *corev1.Node
	arrives     time.Time
	// pods has those that it is expected to take, with the DaemonSets'.
	pods []*corev1.Pod
}

func startNodeAutoscaler(ctx context.Context, c Cluster) (*nodeAutoscaler, error) {
	p, err := newPools(c)
	if err != nil {
		return nil, err
	}
	a := &nodeAutoscaler{pools: p, models: map[string]*corev1.Node{}, drivers: map[string]*storagev1.CSINode{}, awaited: map[types.UID]time.Time{}}
	for _, informer := range []cache.SharedIndexInformer{c.Informers.Core().V1().Nodes().Informer(), c.Informers.Storage().V1().CSINodes().Informer()} {
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: a.remember}); err != nil {
			return nil, err
		}
	}
	return a, react(ctx, scanPeriod, a.scan, c.Informers.Core().V1().Pods().Informer())
}

func (a *nodeAutoscaler) remember(obj any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch o := obj.(type) {
	case *corev1.Node:
		if shape := shapeOf(o); a.models[shape] == nil {
			a.models[shape] = o
		}
	case *storagev1.CSINode:
		a.drivers[o.Name] = o
	}
}

// foreseen says until when each pod that a node is coming for is waited for.
func (a *nodeAutoscaler) foreseen() map[types.UID]time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.awaited, func(_ types.UID, t time.Time) bool { return time.Now().After(t) })
	return maps.Clone(a.awaited)
}

func isDaemon(pod *corev1.Pod) bool { return kube.Lineage(pod).Kind == "DaemonSet" }

func (a *nodeAutoscaler) needsNode(pod *corev1.Pod) bool {
	_, c := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	return c != nil && c.Reason == corev1.PodReasonUnschedulable && pod.Spec.NodeName == "" && pod.Status.NominatedNodeName == "" &&
		pod.DeletionTimestamp == nil && !isDaemon(pod) && ptr.Deref(pod.Spec.Priority, 0) >= expendable && a.Since.Sub(pod.CreationTimestamp.Time) < givenUpOn
}

func (a *nodeAutoscaler) scan(ctx context.Context) error {
	pods, err := a.Informers.Core().V1().Pods().Lister().List(labels.Everything())
	awaited, hopeless := a.foreseen(), sets.New[kube.Ref]()
	for _, pod := range pods {
		if !a.needsNode(pod) || !awaited[pod.UID].IsZero() || hopeless.Has(kube.Lineage(pod)) {
			continue
		}
		var home *addedNode
		if i := slices.IndexFunc(a.added, func(n *addedNode) bool { return time.Now().Before(n.arrives) && a.fits(pod, n.node, n.pods) }); i >= 0 {
			home = a.added[i]
		} else if home = a.order(ctx, pod, pods); home == nil {
			hopeless.Insert(kube.Lineage(pod))
			continue
		}
		home.pods = append(home.pods, pod)
		a.mu.Lock()
		a.awaited[pod.UID] = home.arrives.Add(scanPeriod)
		a.mu.Unlock()
	}
	if len(a.foreseen()) > 0 { // the scheduler may refuse a new node without a word
		return errors.Join(err, errPending)
	}
	return err
}

// order has a node made for pod, in the zone with the fewest that would do. It returns nil if none would.
func (a *nodeAutoscaler) order(ctx context.Context, pod *corev1.Pod, pods []*corev1.Pod) *addedNode {
	nodes, _ := a.Informers.Core().V1().Nodes().Lister().List(labels.Everything())
	useless := sets.New[*corev1.Node]() // the scheduler has turned one of these down for a reason that fits cannot see
	for _, n := range a.added {
		if time.Now().Before(n.arrives) {
			nodes = append(nodes, n.node)
		} else if !slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return p.Spec.NodeName == n.node.Name && !isDaemon(p) }) {
			useless.Insert(n.model)
		}
	}
	inZone := map[string]int{}
	for _, node := range nodes {
		inZone[node.Labels[corev1.LabelTopologyZone]]++
	}
	a.mu.Lock()
	models := slices.SortedFunc(maps.Values(a.models), func(x, y *corev1.Node) int {
		return cmp.Or(cmp.Compare(inZone[x.Labels[corev1.LabelTopologyZone]], inZone[y.Labels[corev1.LabelTopologyZone]]), cmp.Compare(x.Name, y.Name))
	})
	a.mu.Unlock()
	var obstacle string
	for _, model := range models {
		grower, full := a.grower(ctx, model, nodes)
		if grower == "" || useless.Has(model) {
			continue
		}
		n := &addedNode{node: nodeLike(model, len(a.added)+1), model: model, arrives: time.Now().Add(bootTime)}
		n.pods = slices.DeleteFunc(slices.Clone(pods), func(p *corev1.Pod) bool { return p.Spec.NodeName != model.Name || !isDaemon(p) })
		switch {
		case !a.fits(pod, n.node, n.pods):
			obstacle = cmp.Or(obstacle, grower+" adds only nodes like those that there are, and none would fit the pods of these workloads")
		case len(a.added) >= mostAdded:
			obstacle = fmt.Sprintf("%s adds at most %d nodes, which is too few for these workloads", grower, mostAdded)
		case full:
			obstacle = grower + " is at its limit, and adds no node for these workloads"
		default:
			a.Assumed.Note(fmt.Sprintf("%s adds these nodes, each %s after a pod needs it", grower, scanPeriod+bootTime), n.node.Name+" (like "+model.Name+")")
			a.added = append(a.added, n)
			time.AfterFunc(bootTime, func() { a.deliver(ctx, n.node, model) })
			return n
		}
	}
	if obstacle != "" {
		a.Assumed.Note(obstacle, kube.Lineage(pod).String())
	}
	return nil
}

func (a *nodeAutoscaler) deliver(ctx context.Context, node, model *corev1.Node) {
	a.mu.Lock()
	drivers := a.drivers[model.Name].DeepCopy()
	a.mu.Unlock()
	var err error
	if drivers != nil {
		drivers.ObjectMeta = metav1.ObjectMeta{Name: node.Name, Annotations: drivers.Annotations}
		_, err = a.Client.StorageV1().CSINodes().Create(ctx, drivers, metav1.CreateOptions{})
	}
	if err = errors.Join(err, a.AddNode(ctx, node, model.Name)); err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Adding a node")
	}
}
