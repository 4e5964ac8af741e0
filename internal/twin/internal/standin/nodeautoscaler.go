package standin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/util/workqueue"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

const (
	// scanPeriod is how long an autoscaler takes to notice an unschedulable pod.
	scanPeriod = 10 * time.Second
	// bootTime is how long a new node then takes to register.
	bootTime = 80 * time.Second
	// longestWaitForNode is how long a pod must have waited in the source to show that no node is coming for it.
	longestWaitForNode = 5 * time.Minute
	// expendablePriority is Cluster Autoscaler's default for the priority below which pods get no node.
	expendablePriority = -10
	// maxAddedNodes bounds the work where the autoscaler has no known limit.
	maxAddedNodes = 200
)

// scanKey is the one key in the autoscaler's queue. Pods are packed onto new nodes together, so a scan takes them all.
const scanKey = "scan"

// nodeAutoscaler adds nodes for unschedulable pods, if the cluster has Cluster Autoscaler or Karpenter.
// A new node is a copy of one that the cluster has had. No node is ever removed.
type nodeAutoscaler struct {
	described
	env       Env
	pods      corelisters.PodLister
	nodes     corelisters.NodeLister
	pools     nodePools
	templates *nodeTemplates
	fitter    nodeFitter
	queue     workqueue.TypedDelayingInterface[string]
	// added is used only by the worker.
	added []*addedNode

	mu      sync.Mutex
	started bool
	// unschedulable has the pods that a new node might help.
	unschedulable map[types.UID]*corev1.Pod
	// promised has the pods that a node is coming for, each with the time by which it will have been scheduled.
	promised map[types.UID]Work
}

// addedNode is a node that has been ordered.
type addedNode struct {
	node     *corev1.Node
	template *corev1.Node
	arrives  time.Time
	// pods has the pods that the node is expected to take, with those of DaemonSets.
	pods []*corev1.Pod
}

func (n *addedNode) isBooting() bool { return time.Now().Before(n.arrives) }

func newNodeAutoscaler(ctx context.Context, env Env) StandIn {
	core := env.Informers.Core().V1()
	a := &nodeAutoscaler{
		described:     described{standins.NodeAutoscaler},
		env:           env,
		pods:          core.Pods().Lister(),
		nodes:         core.Nodes().Lister(),
		pools:         newNodePools(env),
		templates:     newNodeTemplates(env.Informers),
		fitter:        newNodeFitter(env.Informers),
		queue:         newQueue(ctx),
		unschedulable: map[types.UID]*corev1.Pod{},
		promised:      map[types.UID]Work{},
	}
	onEvent(core.Pods().Informer(), a.podChanged)
	return a
}

// podChanged queues a scan while any pod is unschedulable. The pod that changed may be the autoscaler's own.
func (a *nodeAutoscaler) podChanged(pod *corev1.Pod, event watch.EventType) {
	a.mu.Lock()
	if event != watch.Deleted && a.needsNode(pod) {
		a.unschedulable[pod.UID] = pod
	} else {
		delete(a.unschedulable, pod.UID)
	}
	needsScan := len(a.unschedulable) > 0
	a.mu.Unlock()
	if needsScan {
		a.queue.AddAfter(scanKey, scanPeriod)
	}
}

// isDaemonSetPod goes by the name of the kind alone, so that it also takes in operators' own DaemonSets.
func isDaemonSetPod(pod *corev1.Pod) bool { return kube.ControllerOf(pod).Kind == "DaemonSet" }

func (a *nodeAutoscaler) needsNode(pod *corev1.Pod) bool {
	if pod.Spec.NodeName != "" || pod.Status.NominatedNodeName != "" || pod.DeletionTimestamp != nil {
		return false
	}
	_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	if scheduled == nil || scheduled.Reason != corev1.PodReasonUnschedulable {
		return false
	}
	isExpendable := ptr.Deref(pod.Spec.Priority, 0) < expendablePriority
	waitedInVain := a.env.Source.Loaded.Sub(pod.CreationTimestamp.Time) >= longestWaitForNode
	return !isDaemonSetPod(pod) && !isExpendable && !waitedInVain
}

// Start implements StandIn.
func (a *nodeAutoscaler) Start(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.started = true
	startWorker(ctx, a.queue, func(ctx context.Context, _ string) error {
		a.scan(ctx)
		return nil
	})
}

// Pending implements StandIn. It returns the pods that a node is coming for.
// Before Start it returns every unschedulable pod, if the cluster has an autoscaler that might serve it.
func (a *nodeAutoscaler) Pending() []Work {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.started {
		now := time.Now()
		maps.DeleteFunc(a.promised, func(_ types.UID, work Work) bool { return now.After(work.Due) })
		return slices.Collect(maps.Values(a.promised))
	}
	if !slices.ContainsFunc(a.templates.all(), a.pools.hasAutoscaler) {
		return nil
	}
	var pending []Work
	for _, pod := range a.unschedulable {
		pending = append(pending, Work{Subject: kube.KindPod.Of(pod).String(), UID: pod.UID})
	}
	return pending
}

// podsWithoutNode returns the unschedulable pods that no node is coming for, oldest first.
func (a *nodeAutoscaler) podsWithoutNode() []*corev1.Pod {
	a.mu.Lock()
	defer a.mu.Unlock()
	var pods []*corev1.Pod
	for uid, pod := range a.unschedulable {
		if time.Now().After(a.promised[uid].Due) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(x, y *corev1.Pod) int {
		return cmp.Or(x.CreationTimestamp.Compare(y.CreationTimestamp.Time), cmp.Compare(x.Name, y.Name))
	})
	return pods
}

// scan finds each unschedulable pod a place on a node that is booting, or orders a node for it.
func (a *nodeAutoscaler) scan(ctx context.Context) {
	// If no node suits one pod of a workload, none suits the others.
	unplaceable := sets.New[kube.Ref]()
	for _, pod := range a.podsWithoutNode() {
		workload := kube.WorkloadOf(pod)
		if unplaceable.Has(workload) {
			continue
		}
		node := a.bootingNodeFor(pod)
		if node == nil {
			node = a.orderNodeFor(ctx, pod)
		}
		if node == nil {
			unplaceable.Insert(workload)
			continue
		}
		node.pods = append(node.pods, pod)
		work := Work{Subject: kube.KindPod.Of(pod).String(), UID: pod.UID, Due: node.arrives.Add(scanPeriod)}
		a.mu.Lock()
		a.promised[pod.UID] = work
		a.mu.Unlock()
	}
	// The scheduler may turn a new node down without changing the pod, and then no event would cause a scan.
	if len(a.Pending()) > 0 {
		a.queue.AddAfter(scanKey, scanPeriod)
	}
}

func (a *nodeAutoscaler) bootingNodeFor(pod *corev1.Pod) *addedNode {
	for _, added := range a.added {
		if added.isBooting() && a.fitter.fits(pod, added.node, added.pods) {
			return added
		}
	}
	return nil
}

// orderNodeFor has a node added that pod fits on, in the zone that has the fewest nodes.
// If there can be no such node, it notes the reason as an assumption and returns nil.
func (a *nodeAutoscaler) orderNodeFor(ctx context.Context, pod *corev1.Pod) *addedNode {
	// Listers never fail.
	pods, _ := a.pods.List(labels.Everything())
	nodes, _ := a.nodes.List(labels.Everything())
	for _, added := range a.added {
		if added.isBooting() {
			nodes = append(nodes, added.node)
		}
	}
	turnedDown := a.templatesTurnedDown(pods)

	var obstacle string
	for _, template := range emptiestZoneFirst(a.templates.all(), nodes) {
		autoscaler, hasRoom := a.pools.autoscalerOf(ctx, template, nodes)
		if autoscaler == "" || turnedDown.Has(template) {
			continue
		}
		candidate := &addedNode{
			node:     nodeLike(template, len(a.added)+1),
			template: template,
			arrives:  time.Now().Add(bootTime),
			pods: kube.Filter(pods, func(p *corev1.Pod) bool {
				return p.Spec.NodeName == template.Name && isDaemonSetPod(p)
			}),
		}
		switch {
		case !a.fitter.fits(pod, candidate.node, candidate.pods):
			if obstacle == "" {
				obstacle = autoscaler + " adds only nodes like those that there are, " +
					"and none would fit the pods of these workloads"
			}
		case len(a.added) >= maxAddedNodes:
			obstacle = fmt.Sprintf("%s adds at most %d nodes, which is too few for these workloads",
				autoscaler, maxAddedNodes)
		case !hasRoom:
			obstacle = autoscaler + " is at its limit, and adds no node for these workloads"
		default:
			a.env.Assumed.Note(
				fmt.Sprintf("%s adds these nodes, each %s after a pod needs it", autoscaler, scanPeriod+bootTime),
				fmt.Sprintf("%s (like %s)", candidate.node.Name, template.Name))
			a.added = append(a.added, candidate)
			time.AfterFunc(bootTime, func() { a.register(ctx, candidate.node, template.Name) })
			return candidate
		}
	}
	if obstacle != "" {
		a.env.Assumed.Note(obstacle, kube.WorkloadOf(pod).String())
	}
	return nil
}

// templatesTurnedDown returns the templates of the added nodes on which the scheduler has placed nothing.
// The scheduler had a reason that nodeFitter cannot see, so another such node would be of no use.
func (a *nodeAutoscaler) templatesTurnedDown(pods []*corev1.Pod) sets.Set[*corev1.Node] {
	turnedDown := sets.New[*corev1.Node]()
	for _, added := range a.added {
		usesNode := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == added.node.Name && !isDaemonSetPod(pod) }
		if !added.isBooting() && !slices.ContainsFunc(pods, usesNode) {
			turnedDown.Insert(added.template)
		}
	}
	return turnedDown
}

// emptiestZoneFirst sorts templates by how many of nodes are in their zone, and then by name.
func emptiestZoneFirst(templates, nodes []*corev1.Node) []*corev1.Node {
	perZone := map[string]int{}
	for _, node := range nodes {
		perZone[node.Labels[corev1.LabelTopologyZone]]++
	}
	inZoneOf := func(node *corev1.Node) int { return perZone[node.Labels[corev1.LabelTopologyZone]] }
	slices.SortFunc(templates, func(x, y *corev1.Node) int {
		return cmp.Or(cmp.Compare(inZoneOf(x), inZoneOf(y)), cmp.Compare(x.Name, y.Name))
	})
	return templates
}

// register starts a node that has booted, with the CSI drivers of the node named template.
func (a *nodeAutoscaler) register(ctx context.Context, node *corev1.Node, template string) {
	if csiNode := a.templates.csiNodeOf(template); csiNode != nil {
		csiNode.ObjectMeta = metav1.ObjectMeta{Name: node.Name, Annotations: csiNode.Annotations}
		_, err := a.env.Clients.Kube.StorageV1().CSINodes().Create(ctx, csiNode, metav1.CreateOptions{})
		if err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Adding the CSINode of a new node", "node", node.Name)
		}
	}
	if err := a.env.Nodes.Add(ctx, node, template); err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Adding a node", "node", node.Name)
	}
}
