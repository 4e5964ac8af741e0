package plan

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/diagnose"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
	"github.com/kubedry/kubedry/internal/wake"
)

// tidyPause lets controllers take in a template that has been put back, so that they make no more pods from the other.
const tidyPause, tidyRounds = 2 * time.Second, 3

// tidy deletes the pods that putting a workload back does not remove.
func (r *Run) tidy(ctx context.Context) error {
	record, removed := r.Record(), sets.New[types.UID]()
	for round := range tidyRounds {
		if err := wake.After(ctx, tidyPause); err != nil {
			return err
		}
		state, had := r.Observer.State(), len(removed)
		for _, w := range state.Workloads {
			if w.Task || w.Object.Is(kube.KindPod) || !record.Wrote(w.Object) && !diagnose.Reads(w, record.Wrote) {
				continue
			}
			for _, pod := range w.Pods {
				// Later rounds are for the last of a storm. Chasing pods that are only starting would never end.
				if pod.DeletionTimestamp != nil || removed.Has(pod.UID) || !observe.RejectedByKubelet(pod) && (round > 0 || !isLeftBehind(w, pod)) {
					continue
				}
				err := r.typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
				if apierrors.IsForbidden(err) {
					r.say("left the failed pods of %s, which this user may not delete", w.Object)
					break
				} else if err != nil && !IsRefusal(err) {
					return err
				}
				removed.Insert(pod.UID)
			}
		}
		if len(removed) == had {
			break
		}
	}
	if len(removed) > 0 {
		r.say("removed %s", textfmt.Count(len(removed), "failed pod"))
	}
	return nil
}

// isLeftBehind reports whether an unready pod would stay so for long: a StatefulSet waits for
// one of another revision for ever, and a kubelet for minutes before it tries a container again.
func isLeftBehind(w *observe.Workload, pod *corev1.Pod) bool {
	set, ordered := w.Source.(*appsv1.StatefulSet)
	outdated := ordered && pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
	return !kube.IsServing(pod) && (outdated || observe.Restarts(pod) > 0)
}
