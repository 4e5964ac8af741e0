// Package placement lets upstream's scheduler work on a whole cluster while a twin plays only a slice of it.
//
// The scheduler is told of every node and pod, so its filters and scores are those of the whole cluster. But only a
// node that is played has a kubelet. If the scheduler picks another, the pod goes to a played node on which it would
// fare alike. Where that could change the outcome, the twin notes that it needs more of the cluster.
package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/kube"
)

// errNotPlayed keeps a pod pending until the twin is given up for a wider one.
var errNotPlayed = errors.New("the scheduler has picked a node that is not played")

// placer stands between the scheduler and its algorithm. The scheduler calls it for one pod at a time.
type placer struct {
	nodeTypes map[string]int
	notPlayed sets.Set[string]
	needs     *leftout.NeedsLog
	started   time.Time

	// substitutes has the nodes that got a pod in the place of a node with a better score, and passedOver has those.
	substitutes, passedOver sets.Set[string]
}

// Install tells a scheduler what a slice leaves out. Its informers must have synced, and it must not be running yet.
func Install(
	ctx context.Context, s *scheduler.Scheduler, factory informers.SharedInformerFactory,
	leftOut *leftout.Expanded, needs *leftout.NeedsLog,
) error {
	if err := addToCaches(ctx, s, factory, leftOut); err != nil {
		return fmt.Errorf("telling the scheduler of the nodes and pods that are not played: %w", err)
	}
	p := &placer{nodeTypes: leftOut.NodeTypes, needs: needs, started: time.Now()}
	p.notPlayed, p.substitutes, p.passedOver = sets.New[string](), sets.New[string](), sets.New[string]()
	for _, node := range leftOut.Nodes {
		p.notPlayed.Insert(node.Name)
	}

	schedule, handleFailure := s.SchedulePod, s.FailureHandler
	s.SchedulePod = func(
		ctx context.Context, f framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo,
	) (scheduler.ScheduleResult, error) {
		result, err := schedule(ctx, f, state, queued)
		if noFit, ok := errors.AsType[*framework.FitError](err); ok {
			p.checkNoFit(noFit)
		} else if err == nil && p.notPlayed.Has(result.SuggestedHost) {
			result.SuggestedHost, err = p.substitute(ctx, f, state, queued.Pod, result.SuggestedHost)
		}
		return result, err
	}
	s.FailureHandler = func(
		ctx context.Context, f framework.Framework, queued *framework.QueuedPodInfo, status *fwk.Status,
		nominated *fwk.NominatingInfo, start time.Time,
	) {
		// The scheduler has chosen its victims without the PodDisruptionBudgets that are left out.
		if nominated != nil && nominated.NominatedNodeName != "" {
			needs.NeedWhole("a pod preempts others")
		}
		handleFailure(ctx, f, queued, status, nominated, start)
	}
	return nil
}

// addToCaches puts the objects where the scheduler's plugins look for them.
func addToCaches(
	ctx context.Context, s *scheduler.Scheduler, factory informers.SharedInformerFactory, leftOut *leftout.Expanded,
) error {
	logger := klog.FromContext(ctx)
	var err error
	for _, node := range leftOut.Nodes {
		s.Cache.AddNode(logger, node)
	}
	for _, pod := range leftOut.AllPods() {
		if !podutil.IsPodTerminal(pod) {
			err = errors.Join(err, s.Cache.AddPod(logger, pod))
		}
	}
	for _, namespace := range leftOut.Namespaces {
		err = errors.Join(err, factory.Core().V1().Namespaces().Informer().GetStore().Add(namespace))
	}
	for _, csiNode := range leftOut.CSINodes {
		err = errors.Join(err, factory.Storage().V1().CSINodes().Informer().GetStore().Add(csiNode))
	}
	return err
}

// checkNoFit asks for the nodes that were passed over, if a pod finds no node and the substitutes may be to blame.
// A pod that was waiting in the source is not waiting for them.
func (p *placer) checkNoFit(noFit *framework.FitError) {
	if noFit.Pod.CreationTimestamp.Time.Before(p.started.Truncate(time.Second)) {
		return
	}
	// The code Unschedulable says that a pod could go to a node if other pods left it.
	isHeldByPods := func(node string) bool { return noFit.Diagnosis.NodeToStatus.Get(node).Code() == fwk.Unschedulable }
	if slices.ContainsFunc(p.substitutes.UnsortedList(), isHeldByPods) {
		p.needs.NeedNodes(p.passedOver.UnsortedList()...)
	}
}

// substitute returns the best played node that a pod may use, and on which it would fare as on the picked one.
func (p *placer) substitute(
	ctx context.Context, f framework.Framework, state fwk.CycleState, pod *corev1.Pod, pickedName string,
) (string, error) {
	nodes := f.SnapshotSharedLister().NodeInfos()
	picked, err := nodes.Get(pickedName)
	if err != nil {
		return "", err
	}
	all, err := nodes.List()
	if err != nil {
		return "", err
	}
	candidates := kube.Filter(all, func(node fwk.NodeInfo) bool {
		return !p.notPlayed.Has(node.Node().Name) && p.areAlike(node.Node(), picked.Node(), pod) &&
			f.RunFilterPluginsWithNominatedPods(ctx, state, pod, node).IsSuccess()
	})
	if len(candidates) == 0 {
		p.needs.NeedNodes(pickedName)
		return "", errNotPlayed
	}

	compared := append(slices.Clone(candidates), picked)
	if status := f.RunPreScorePlugins(ctx, state, pod, compared); !status.IsSuccess() {
		return "", status.AsError()
	}
	scores, status := f.RunScorePlugins(ctx, state, pod, compared)
	if !status.IsSuccess() {
		return "", status.AsError()
	}
	ofPicked := scores[len(candidates)]
	best := framework.NewSortedScoredNodes(scores[:len(candidates)]).Pop()
	if best.TotalScore < ofPicked.TotalScore { // with an equal score the scheduler might have picked it too
		p.substitutes.Insert(best.Name)
		p.passedOver.Insert(pickedName)
	}
	return best.Name, nil
}

// areAlike reports whether two nodes are of one type, and would have to pull the same images for a pod.
func (p *placer) areAlike(a, b *corev1.Node, pod *corev1.Pod) bool {
	nodeType, isKnown := p.nodeTypes[a.Name]
	if !isKnown || nodeType != p.nodeTypes[b.Name] {
		return false
	}
	for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		if image := kube.QualifiedImage(c.Image); hasImage(a, image) != hasImage(b, image) {
			return false
		}
	}
	return true
}

func hasImage(node *corev1.Node, name string) bool {
	return slices.ContainsFunc(node.Status.Images, func(image corev1.ContainerImage) bool {
		return slices.Contains(image.Names, name)
	})
}
