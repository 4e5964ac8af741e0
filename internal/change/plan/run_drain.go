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

// drainPatience is how long a drain with no --timeout waits for one pod to leave, and then for its replacement.
const drainPatience = 15 * time.Minute

// drain takes the nodes in turn, a node's workloads side by side, and a workload's pods one at a time.
func (r *Run) drain(ctx context.Context) error {
	if err := r.note(func(j Journal) error { return j.Sending(len(r.plan.Steps)) }); err != nil {
		return err
	}
	drain, err := kubectl.NewDrain(ctx, *r.plan.Drain, r.typed)
	if err != nil {
		return err
	}
	patience := drainPatience
	if timeout := drain.Timeout(); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		patience = timeout
		defer cancel()
	}
	for i, node := range drain.Nodes() {
		pods, err := drain.Pods(node)
		if err != nil {
			return err
		}
		r.say("draining Node %s (%d of %d): %s to move", node, i+1, len(drain.Nodes()), textfmt.Count(len(pods), "pod"))
		state := r.Observer.State()
		byWorkload := map[kube.Ref][]corev1.Pod{}
		for _, pod := range pods {
			workload := state.WorkloadOf(&pod)
			if kube.IsServing(&pod) {
				byWorkload[workload] = append(byWorkload[workload], pod)
			} else { // it goes first, and its replacement may be what lets the others go
				byWorkload[workload] = slices.Insert(byWorkload[workload], 0, pod)
			}
		}
		var moved atomic.Int64
		group, ctx := errgroup.WithContext(ctx)
		for workload, its := range byWorkload {
			group.Go(func() error {
				for _, pod := range its {
					if err := r.move(ctx, drain, workload, &pod, patience); err != nil {
						return err
					}
					r.say("  moved %s (%d of %d)", kube.KindPod.Of(&pod), moved.Add(1), len(pods))
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		r.say("drained Node %s", node)
	}
	return nil
}

// standing is how a workload is, apart from one of its pods.
type standing struct {
	// others counts the rest that are ready, and serving is set if the pod itself is.
	others, desired int
	serving         bool
	// guessed is set if desired is only the number of its pods.
	guessed bool
}

// standingOf gives no desired count to a workload whose pods are not replaced.
func (r *Run) standingOf(workload kube.Ref, pod *corev1.Pod) (s standing) {
	state := r.Observer.State()
	for _, p := range state.Pods {
		if p.Namespace != pod.Namespace || state.WorkloadOf(p) != workload || podutil.IsPodTerminal(p) {
			continue
		}
		if s.desired++; p.UID == pod.UID {
			s.serving = kube.IsServing(p)
		} else if kube.IsServing(p) {
			s.others++
		}
	}
	switch w := state.Workload(workload); {
	case w == nil && !r.Twin: // an operator's, which presumably wants as many as it has
		s.guessed = true
	case w == nil, w.Task, workload.Is(kube.KindPod):
		s.desired = 0
	default:
		s.desired = w.Desired
	}
	return s
}

// move evicts a pod, unless and until it is the last ready one of several, and waits for the workload to have as many ready again.
func (r *Run) move(ctx context.Context, drain *kubectl.Drain, workload kube.Ref, pod *corev1.Pod, patience time.Duration) error {
	var before standing
	if err := r.await(ctx, workload, "for a second ready pod, so that "+pod.Name+" can go", patience, func() bool {
		before = r.standingOf(workload, pod)
		return !before.serving || before.desired < 2 || before.others > 0
	}); err != nil {
		return err
	}
	evicting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r.say("  evicting %s", kube.KindPod.Of(pod))
	if err := drain.Evict(evicting, *pod, func(refusal string) { r.say("  %s", refusal) }); err != nil || !before.serving {
		return err
	}
	return r.await(ctx, workload, "for the replacement of "+pod.Name+" to be ready", patience, func() bool {
		now := r.standingOf(workload, pod)
		if now.guessed {
			now.desired = before.desired
		}
		return now.others >= min(before.others+1, now.desired)
	})
}

func (r *Run) await(ctx context.Context, workload kube.Ref, what string, patience time.Duration, done func() bool) error {
	if done() {
		return nil
	}
	what = fmt.Sprintf("%s waits %s", workload, what)
	r.say("  %s", what)
	r.mu.Lock()
	r.awaited[workload] = what
	r.mu.Unlock()
	if wait.PollUntilContextTimeout(ctx, time.Second, patience, false, func(context.Context) (bool, error) { return done(), nil }) != nil {
		return fmt.Errorf("the drain gives up while %s", what)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.awaited, workload)
	return nil
}

func (r *Run) awaits() []change.Wait {
	r.mu.Lock()
	defer r.mu.Unlock()
	var waits []change.Wait
	for _, workload := range slices.SortedFunc(maps.Keys(r.awaited), kube.Ref.Compare) {
		waits = append(waits, change.Wait{Workload: workload, Message: r.awaited[workload]})
	}
	return waits
}
