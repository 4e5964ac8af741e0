package syncer

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// This file waits for objects. It goes by kstatus, as Flux and Helm do.

const healthInterval = 2 * time.Second

// health is how far an object is from what is waited for.
type health struct {
	reached, failed bool
	message         string
}

// A goal tells the health of an object from its live form, which is nil if there is none.
type goal func(ref kube.Ref, live *unstructured.Unstructured) health

// ready is the goal of a health check. No controller of a custom kind runs, so such an object counts as ready.
func ready(ref kube.Ref, live *unstructured.Unstructured) health {
	switch {
	case ref.GroupKind().IsCustom(), live == nil && ref.Is(kube.KindJob): // a Job may be deleted as it ends
		return health{reached: true}
	case live == nil:
		return health{message: "it does not exist"}
	}
	for _, field := range []string{"paused", "suspend"} {
		if isHeld, _, _ := unstructured.NestedBool(live.Object, "spec", field); isHeld {
			return health{reached: true}
		}
	}
	result, err := status.Compute(live)
	if err != nil {
		return health{message: err.Error()}
	}
	h := health{reached: result.Status == status.CurrentStatus, message: result.Message}
	h.failed = result.Status == status.FailedStatus && !ref.Is(kube.KindPod) // a pod may get over its crashes
	if ref.Is(kube.KindJob) && kube.StringField(live, "status", "completionTime") == "" {
		h.reached = false // for kstatus it is enough that the Job has started
	}
	return h
}

// readyButForJobs is ready for a tool that does not wait for Jobs.
func readyButForJobs(ref kube.Ref, live *unstructured.Unstructured) health {
	if ref.Is(kube.KindJob) {
		return health{reached: true}
	}
	return ready(ref, live)
}

// finished is the goal of a hook. Only a Job or a pod has anything to finish.
func finished(ref kube.Ref, live *unstructured.Unstructured) health {
	if ref.Is(kube.KindJob) {
		return ready(ref, live)
	}
	if !ref.Is(kube.KindPod) || live == nil {
		return health{reached: true}
	}
	phase := corev1.PodPhase(kube.StringField(live, "status", "phase"))
	return health{reached: phase == corev1.PodSucceeded, failed: phase == corev1.PodFailed, message: string(phase)}
}

// gone is the goal of a deletion.
func gone(_ kube.Ref, live *unstructured.Unstructured) health {
	return health{reached: live == nil, message: "it is still being deleted"}
}

// notReadyError ends a wait that has failed, or was given up.
type notReadyError struct {
	objects  []kube.Ref
	messages []string
}

func (e *notReadyError) Error() string { return "it waits in vain for " + textfmt.Some(e.messages, 3) }

// waiter waits on behalf of one app.
type waiter struct {
	*run
	// excused has the objects that were not ready before the app was synced. The rules say what becomes of those.
	excused sets.Set[kube.Ref]
}

// newWaiter must be called before an app writes anything.
func (r *run) newWaiter(ctx context.Context, objects []*unstructured.Unstructured) waiter {
	w := waiter{run: r, excused: sets.New[kube.Ref]()}
	for _, object := range objects {
		ref := r.api.refOf(object)
		if ref.GroupKind().IsCustom() || isHook(object) {
			continue
		}
		if live := r.api.live(ctx, object); live != nil && !ready(ref, live).reached {
			w.excused.Insert(ref)
		}
	}
	return w
}

// await waits until all objects have reached a goal. It gives up when one has failed, when the cluster has come to
// rest, or after timeout unless that is zero.
func (w waiter) await(
	ctx context.Context, objects []*unstructured.Unstructured, wanted goal, timeout time.Duration,
) error {
	start, rests := time.Now(), w.rests.Load()
	for {
		failure := new(notReadyError)
		var excused []kube.Ref
		hasFailed := false
		objects = kube.Filter(objects, func(object *unstructured.Unstructured) bool {
			ref := w.api.refOf(object)
			h := wanted(ref, w.api.live(ctx, object))
			switch {
			case h.reached:
			case w.excused.Has(ref):
				excused = append(excused, ref)
			default:
				hasFailed = hasFailed || h.failed
				failure.objects = append(failure.objects, ref)
				failure.messages = append(failure.messages, fmt.Sprintf("%s (%s)", ref, strings.TrimSpace(h.message)))
			}
			return !h.reached
		})
		isOver := hasFailed || w.rests.Load() > rests || timeout > 0 && time.Since(start) >= timeout
		if len(objects) == 0 || isOver {
			return w.conclude(failure, excused)
		}
		if err := change.Sleep(ctx, healthInterval); err != nil {
			return err
		}
	}
}

func (w waiter) conclude(failure *notReadyError, excused []kube.Ref) error {
	for _, ref := range excused {
		w.assume("These were not ready before the merge either. A sync that waits for them is played as if they were",
			ref.String())
	}
	switch {
	case len(failure.objects) == 0:
		return nil
	case w.isInstall:
		w.turns.update(func() { w.passedOver = append(w.passedOver, failure.objects...) })
		return nil
	}
	return permanentError{failure}
}

// appsAmong returns the apps of the new revision that some objects define, but for one.
func (r *run) appsAmong(objects []*unstructured.Unstructured, but kube.Ref) []kube.Ref {
	var apps []kube.Ref
	for _, object := range objects {
		if ref := kube.RefOf(object); ref != but && r.Head.Find(ref) != nil {
			apps = append(apps, ref)
		}
	}
	return apps
}
