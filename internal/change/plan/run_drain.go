package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/kubectl"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// defaultDrainWait is how long a drain without --timeout waits for one pod to leave, and then for its replacement.
const defaultDrainWait = 15 * time.Minute

// drainer moves the pods off the nodes that a run has cordoned.
type drainer struct {
	*Run
	command *kubectl.Drain
	// maxWait bounds each wait.
	maxWait time.Duration
}

// drain takes the nodes in turn, a node's workloads side by side, and a workload's pods one at a time.
func (r *Run) drain(ctx context.Context) error {
	if err := r.journalSending(len(r.plan.Steps)); err != nil {
		return err
	}
	command, err := kubectl.NewDrain(ctx, *r.plan.Drain, r.typed)
	if err != nil {
		return err
	}
	d := drainer{Run: r, command: command, maxWait: defaultDrainWait}
	if timeout := command.Timeout(); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
		d.maxWait = timeout
	}
	nodes := command.Nodes()
	for i, node := range nodes {
		pods, err := command.Pods(node)
		if err != nil {
			return err
		}
		r.say("draining Node %s (%d of %d): %s to move", node, i+1, len(nodes), textfmt.Count(len(pods), "pod"))
		if err := d.moveAll(ctx, pods); err != nil {
			return err
		}
		r.say("drained Node %s", node)
	}
	return nil
}

// moveAll moves the pods of one node, and stops at the first failure.
func (d drainer) moveAll(ctx context.Context, pods []corev1.Pod) error {
	var moved atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for workload, queue := range d.evictionOrder(pods) {
		group.Go(func() error {
			for _, pod := range queue {
				if err := d.move(ctx, workload, &pod); err != nil {
					return err
				}
				count := moved.Add(1)
				d.say("  moved %s (%d of %d)", kube.KindPod.Of(&pod), count, len(pods))
			}
			return nil
		})
	}
	return group.Wait()
}

// evictionOrder groups pods by workload. An unready pod goes first: its replacement may be what lets the others go.
func (d drainer) evictionOrder(pods []corev1.Pod) map[kube.Ref][]corev1.Pod {
	state := d.options.Observer.State()
	queues := map[kube.Ref][]corev1.Pod{}
	for _, pod := range pods {
		workload := state.WorkloadOf(&pod)
		if kube.IsServing(&pod) {
			queues[workload] = append(queues[workload], pod)
		} else {
			queues[workload] = slices.Insert(queues[workload], 0, pod)
		}
	}
	return queues
}

// move evicts a pod, and waits until its workload has as many ready pods again.
// If the pod is the last ready one of a workload that wants several, it first waits for another.
func (d drainer) move(ctx context.Context, workload kube.Ref, pod *corev1.Pod) error {
	var before readiness
	canGo := func() bool {
		before = d.readinessAround(workload, pod)
		return !before.podReady || before.desired < 2 || before.othersReady > 0
	}
	if err := d.await(ctx, workload, "for a second ready pod, so that "+pod.Name+" can go", canGo); err != nil {
		return err
	}
	if err := d.evict(ctx, pod); err != nil {
		return err
	}
	if !before.podReady {
		return nil
	}
	isReplaced := func() bool {
		now := d.readinessAround(workload, pod)
		if now.desiredIsGuess {
			now.desired = before.desired
		}
		return now.othersReady >= min(before.othersReady+1, now.desired)
	}
	return d.await(ctx, workload, "for the replacement of "+pod.Name+" to be ready", isReplaced)
}

func (d drainer) evict(ctx context.Context, pod *corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, d.maxWait)
	defer cancel()
	d.say("  evicting %s", kube.KindPod.Of(pod))
	return d.command.Evict(ctx, *pod, func(refusal string) { d.say("  %s", refusal) })
}

// readiness is how ready a workload is, seen from one of its pods.
type readiness struct {
	podReady    bool
	othersReady int
	// desired is zero for a workload whose pods are not replaced.
	desired int
	// desiredIsGuess is set if desired is only the number of pods that the workload has.
	desiredIsGuess bool
}

func (d drainer) readinessAround(workload kube.Ref, pod *corev1.Pod) readiness {
	var r readiness
	state := d.options.Observer.State()
	pods := 0
	for _, p := range state.Pods {
		if p.Namespace != pod.Namespace || state.WorkloadOf(p) != workload || podutil.IsPodTerminal(p) {
			continue
		}
		pods++
		if p.UID == pod.UID {
			r.podReady = kube.IsServing(p)
		} else if kube.IsServing(p) {
			r.othersReady++
		}
	}
	known := state.Workload(workload)
	switch {
	case known == nil && !d.options.InTwin: // an operator's workload, which presumably wants as many pods as it has
		r.desired = pods
		r.desiredIsGuess = true
	case known != nil && !known.Task && !workload.Is(kube.KindPod):
		r.desired = known.Desired
	}
	return r
}

// await polls until done returns true. If it gives up, the wait stays in the run's status, as the reason.
func (d drainer) await(ctx context.Context, workload kube.Ref, what string, done func() bool) error {
	if done() {
		return nil
	}
	message := fmt.Sprintf("%s waits %s", workload, what)
	d.say("  %s", message)
	d.mu.Lock()
	d.waits[workload] = message
	d.mu.Unlock()
	condition := func(context.Context) (bool, error) { return done(), nil }
	if err := wait.PollUntilContextTimeout(ctx, time.Second, d.maxWait, false, condition); err != nil {
		return fmt.Errorf("the drain gives up while %s", message)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.waits, workload)
	return nil
}

// awaits returns what a drain is waiting for, sorted by workload.
func (r *Run) awaits() []change.Wait {
	r.mu.Lock()
	defer r.mu.Unlock()
	var waits []change.Wait
	for _, workload := range slices.SortedFunc(maps.Keys(r.waits), kube.Ref.Compare) {
		waits = append(waits, change.Wait{Workload: workload, Message: r.waits[workload]})
	}
	return waits
}
