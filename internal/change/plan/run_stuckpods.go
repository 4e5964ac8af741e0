package plan

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

const (
	// stuckPodsDelay lets controllers see a reverted pod template, so that they create no more pods from the other one.
	stuckPodsDelay  = 2 * time.Second
	stuckPodsRounds = 3
)

// removeStuckPods deletes the broken pods that stay when their workload is reverted.
func (r *Run) removeStuckPods(ctx context.Context) error {
	record := r.Record()
	reverted := func(object kube.Ref) bool {
		return record.Wrote(object) || slices.Contains(r.plan.AlsoReverted, object)
	}
	removed := sets.New[types.UID]()
	for round := range stuckPodsRounds {
		if err := kube.Sleep(ctx, stuckPodsDelay); err != nil {
			return err
		}
		earlier := len(removed)
		for _, w := range r.options.Observer.State().Workloads {
			if w.Task || w.Object.Is(kube.KindPod) || !reverted(w.Object) && !graph.Uses(w, reverted) {
				continue
			}
			// Later rounds are for the last pods of a storm. Chasing pods that are only starting would never end.
			stuck := kube.Filter(w.Pods, func(pod *corev1.Pod) bool {
				isLeaving := pod.DeletionTimestamp != nil || removed.Has(pod.UID)
				return !isLeaving && (observe.RejectedByKubelet(pod) || round == 0 && wouldStayUnready(w, pod))
			})
			if err := r.deletePods(ctx, w.Object, stuck, removed); err != nil {
				return err
			}
		}
		if len(removed) == earlier {
			break
		}
	}
	if len(removed) > 0 {
		r.say("removed %s", textfmt.Count(len(removed), "failed pod"))
	}
	return nil
}

// deletePods deletes pods of a workload, and adds them to removed. It is no error if the user may not delete them.
func (r *Run) deletePods(
	ctx context.Context, workload kube.Ref, pods []*corev1.Pod, removed sets.Set[types.UID],
) error {
	for _, pod := range pods {
		options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		err := r.typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)
		if apierrors.IsForbidden(err) {
			r.say("left the failed pods of %s, which this user may not delete", workload)
			return nil
		}
		if err != nil && !IsRefusal(err) {
			return err
		}
		removed.Insert(pod.UID)
	}
	return nil
}

// wouldStayUnready reports whether an unready pod would stay so for long.
// A kubelet backs off for minutes before it restarts a container. A StatefulSet waits for ever for an unready pod of
// another revision: see k8s.io/kubernetes/pkg/controller/statefulset/stateful_set_control.go.
func wouldStayUnready(w *observe.Workload, pod *corev1.Pod) bool {
	set, isStatefulSet := w.Source.(*appsv1.StatefulSet)
	outdated := isStatefulSet && pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
	return !kube.IsServing(pod) && (outdated || observe.Restarts(pod) > 0)
}
