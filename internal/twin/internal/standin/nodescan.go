package standin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/standins"
	"github.com/kubedry/kubedry/internal/twin/internal/scaleup"
)

// scan finds each unschedulable pod a place on a node that is booting, or orders a node for it.
func (a *nodeAdder) scan(ctx context.Context) error {
	// The scheduler may turn a new node down without changing the pod, and then no event would cause a scan.
	defer func() {
		if len(a.Pending()) > 0 {
			a.queue.AddAfter(scanKey, scanPeriod)
		}
	}()
	pods, waiting := a.podsWithoutNode()
	cluster := a.inputs.cluster(a.added)
	isStatic := func(pool scaleup.NodePool) bool { return pool.Spec.Replicas != nil }
	if !cluster.HasAutoscaler() || len(pods) == 0 && !slices.ContainsFunc(cluster.NodePools, isStatic) {
		return nil
	}
	if needs := a.env.Source.Needs; needs != nil {
		needs.NeedWhole("the node autoscaler has to decide")
		return nil
	}
	plan, err := a.newPlan(ctx, cluster)
	if err != nil {
		return err
	}
	plan.FillStaticPools()

	refused := map[types.UID]scaleup.Refusal{}
	for _, pod := range pods {
		if a.isTurnedDown(waiting[pod.UID].node, cluster) {
			continue
		}
		refusal, isKnown := refused[likenessOf(pod)]
		if !isKnown {
			var node *scaleup.Node
			if node, refusal = plan.Place(ctx, pod); node != nil {
				a.promise(waiting[pod.UID], node.Name)
				continue
			}
			refused[likenessOf(pod)] = refusal
		}
		err = errors.Join(err, a.refuse(ctx, pod, waiting[pod.UID], refusal))
	}
	for _, node := range plan.Ordered {
		a.launch(ctx, node)
	}
	return err
}

func (a *nodeAdder) newPlan(ctx context.Context, cluster *scaleup.Cluster) (*scaleup.Plan, error) {
	if a.filters == nil {
		filters, err := scaleup.NewFilters(ctx, a.env.Clients.Kube, a.env.Informers)
		if err != nil {
			return nil, fmt.Errorf("setting up the scheduler's filters: %w", err)
		}
		a.filters = filters
	}
	for _, node := range a.added {
		hasArrived := slices.ContainsFunc(cluster.Nodes, func(n *corev1.Node) bool { return n.Name == node.Name })
		node.Booting = !hasArrived && !time.Now().After(a.arrivals[node.Name])
	}
	return scaleup.NewPlan(cluster, a.filters), nil
}

// likenessOf returns a key that is the same for pods of which either all get a node, or none does.
// The pods of one controller differ only in their claims.
func likenessOf(pod *corev1.Pod) types.UID {
	hasClaims := len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil
	})
	owner := metav1.GetControllerOfNoCopy(pod)
	if hasClaims || owner == nil || owner.Kind == kube.KindStatefulSet.Kind {
		return pod.UID
	}
	return owner.UID
}

// isTurnedDown reports whether the node that was added for a pod is there, and the scheduler has put nothing on it.
// It has a reason that the filters could not foresee, such as a node that is not ready, so another would be of no use.
func (a *nodeAdder) isTurnedDown(name string, cluster *scaleup.Cluster) bool {
	node, err := a.inputs.nodes.Get(name)
	usesIt := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == name && !isDaemonSetPod(pod) }
	return err == nil && node.DeletionTimestamp == nil && !slices.ContainsFunc(cluster.Pods, usesIt)
}

// arrivalOf returns when an ordered node registers. That is bootTime after the first call for it.
func (a *nodeAdder) arrivalOf(node string) time.Time {
	if a.arrivals[node].IsZero() {
		a.arrivals[node] = time.Now().Add(bootTime)
	}
	return a.arrivals[node]
}

func (a *nodeAdder) promise(waiting *waitingPod, node string) {
	waiting.node = node
	due := a.arrivalOf(node).Add(scanPeriod)
	a.mu.Lock()
	defer a.mu.Unlock()
	waiting.due = due
}

// refuse tells a pod why it gets no node, as the real autoscalers do. The analysis reads that event.
func (a *nodeAdder) refuse(ctx context.Context, pod *corev1.Pod, waiting *waitingPod, refusal scaleup.Refusal) error {
	if refusal.Message == "" {
		return nil
	}
	a.queue.AddAfter(scanKey, eventRefresh)
	event := corev1.Event{Type: corev1.EventTypeNormal, Reason: standins.ReasonNoScaleUp, Message: refusal.Message}
	if refusal.Unsure {
		event.Reason = standins.ReasonScaleUpUnknown
	}
	return waiting.refusals.write(ctx, a.env, kube.KindPod, pod, event)
}

// launch has a node register once it has booted.
func (a *nodeAdder) launch(ctx context.Context, node *scaleup.Node) {
	a.added = append(a.added, node)
	a.env.Assumed.Note(
		fmt.Sprintf("%s adds these nodes, each %s after a pod needs it", node.Autoscaler, scanPeriod+bootTime),
		fmt.Sprintf("%s (%s)", node.Name, node.Machine))
	for _, taint := range node.StartupTaints {
		a.env.Assumed.Note("New nodes lose these startup taints as they join", taint.ToString())
	}
	time.AfterFunc(time.Until(a.arrivalOf(node.Name)), func() {
		if err := a.register(ctx, node); err != nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Adding a node", "node", node.Name)
		}
	})
}

// register starts a node, and creates what its CSI drivers and its DRA drivers would.
func (a *nodeAdder) register(ctx context.Context, node *scaleup.Node) (err error) {
	client := a.env.Clients.Kube
	if node.CSINode != nil {
		_, err = client.StorageV1().CSINodes().Create(ctx, node.CSINode, metav1.CreateOptions{})
	}
	if addErr := a.env.Nodes.Add(ctx, node.Node, node.Template); addErr != nil || len(node.Slices) == 0 {
		return errors.Join(err, addErr)
	}
	registered, getErr := client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if getErr != nil {
		return errors.Join(err, getErr)
	}
	owner := metav1.NewControllerRef(registered, corev1.SchemeGroupVersion.WithKind(kube.KindNode.Kind))
	for _, slice := range node.Slices {
		slice = slice.DeepCopy()
		slice.OwnerReferences = []metav1.OwnerReference{*owner}
		_, createErr := client.ResourceV1().ResourceSlices().Create(ctx, slice, metav1.CreateOptions{})
		err = errors.Join(err, createErr)
	}
	return err
}
