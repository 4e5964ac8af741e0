package kubelet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/twin/internal/runtime/shell"
)

const (
	// minimumGrace is the time that a process gets after SIGTERM, however much its preStop hook has used up. It is
	// minimumGracePeriodInSeconds in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_manager.go.
	minimumGrace = 2 * time.Second
	// teardownTime is how long it takes to remove a sandbox whose containers have stopped.
	teardownTime = 500 * time.Millisecond
)

// stopRequest is the kubelet's own decision to terminate a pod.
type stopRequest struct {
	// grace, if set, is the number of seconds that takes the place of the pod's grace period.
	grace *int64
	// setStatus, if set, writes the reason into the pod's final status.
	setStatus func(*corev1.PodStatus)
	// deleteMirror is set for a static pod whose manifest has gone or changed.
	deleteMirror bool
}

// stopping is the state of a pod whose containers are being stopped for good.
type stopping struct {
	// deadline is when the containers are killed.
	deadline time.Time
	// setStatus, if set, writes the reason into the pod's final status.
	setStatus func(*corev1.PodStatus)
}

// gracePeriod returns the grace period of the pod's deletion, or else that of its spec.
func (w *worker) gracePeriod() time.Duration {
	seconds := ptr.Deref(w.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	return time.Duration(ptr.Deref(w.pod.DeletionGracePeriodSeconds, seconds)) * time.Second
}

// activeDeadline returns when the pod's activeDeadlineSeconds run out, or the zero time if it has none.
func (w *worker) activeDeadline() time.Time {
	if seconds := w.pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		return w.startTime.Add(time.Duration(*seconds) * time.Second)
	}
	return time.Time{}
}

// considerStopping begins to terminate the pod if it has been deleted, if the kubelet has requested that, or if its
// active deadline has passed. request may be nil.
func (w *worker) considerStopping(request *stopRequest) {
	switch {
	case isMirror(w.pod):
		// Deleting a mirror pod does not stop its static pod.
		if request != nil && w.stopping == nil {
			w.beginStopping(w.gracePeriod(), request.setStatus)
		}
	case w.gone:
		w.beginStopping(0, nil)
	case w.pod.DeletionTimestamp != nil:
		w.beginStopping(w.gracePeriod(), nil)
	case w.stopping != nil: // only a deletion can hasten a termination
	case request != nil && request.grace != nil:
		w.beginStopping(time.Duration(*request.grace)*time.Second, request.setStatus)
	case request != nil:
		w.beginStopping(w.gracePeriod(), request.setStatus)
	case due(w.activeDeadline()):
		// This mirrors ShouldEvict in k8s.io/kubernetes/pkg/kubelet/active_deadline.go.
		const reason, message = "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
		w.kubelet.recorder.Event(w.pod, corev1.EventTypeNormal, reason, message)
		w.beginStopping(w.gracePeriod(), func(s *corev1.PodStatus) {
			s.Phase, s.Reason, s.Message = corev1.PodFailed, reason, message
		})
	}
}

// beginStopping marks the pod as terminating. A second call can only bring the deadline forward.
func (w *worker) beginStopping(grace time.Duration, setStatus func(*corev1.PodStatus)) {
	if w.stopping == nil {
		w.stopping = &stopping{setStatus: setStatus}
	}
	w.stopping.deadline = earliest(w.stopping.deadline, time.Now().Add(grace))
}

// stopContainers stops the containers whose turn has come, and returns true when all are down. They all stop at once,
// except for sidecars, which go last and in reverse order. That order mirrors
// k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_termination_order.go.
func (w *worker) stopContainers() bool {
	down := true
	for _, c := range slices.Backward(w.containers) {
		if !c.running() || c.role == sidecarRole && !down {
			continue
		}
		if !c.run.stopRequested {
			w.event(c, corev1.EventTypeNormal, events.KillingContainer, "Stopping container %s", c.spec.Name)
		}
		w.stop(c, w.stopping.deadline)
		down = false
	}
	return down
}

// stop runs a container's preStop hook, then sends SIGTERM, and sends SIGKILL at the deadline. It does not wait.
// It mirrors killContainer in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_container.go.
func (w *worker) stop(c *container, deadline time.Time) {
	r, sigtermAt := c.run, time.Now()
	if !r.stopRequested {
		r.stopRequested = true
		hook := ptr.Deref(c.spec.Lifecycle, corev1.Lifecycle{}).PreStop
		if hook != nil && hook.Exec != nil {
			w.preStop(c, hook.Exec.Command, deadline)
		} else {
			sigtermAt = earliest(sigtermAt.Add(hookTime(hook)), deadline)
			r.terminate(sigtermAt)
		}
	}
	if soonest := sigtermAt.Add(minimumGrace); deadline.Before(soonest) {
		deadline = soonest
	}
	r.endBy(deadline, exitSIGKILL)
}

// terminate has SIGTERM reach the run at the given time.
func (r *run) terminate(at time.Time) {
	if r.stopServing != nil {
		time.AfterFunc(time.Until(at), r.stopServing)
	}
	if script := r.script; script != nil && r.ScriptDecidesShutdown {
		time.AfterFunc(time.Until(at), func() { script.Signal(shell.SIGTERM) })
		return
	}
	// A server that is up shuts down cleanly. Anything else dies of the signal.
	code := int32(exitSIGTERM)
	if r.up() && r.Exit == nil {
		code = 0
	}
	r.endBy(at.Add(r.Shutdown), code)
}

// restart stops a container so that it starts again. why is the format of the event, with %s for the container's name.
func (w *worker) restart(c *container, why string) {
	if !c.run.stopRequested {
		w.event(c, corev1.EventTypeNormal, events.KillingContainer, why, c.spec.Name)
		w.stop(c, time.Now().Add(w.gracePeriod()))
		c.run.mustRestart = true
	}
}

// finish releases what the pod held on its node, and writes its final status.
// It mirrors SyncTerminatedPod in k8s.io/kubernetes/pkg/kubelet/kubelet.go.
func (w *worker) finish(ctx context.Context) {
	sleep(ctx, teardownTime)
	w.waitToDestroyNetwork(ctx)
	status := w.finalStatus()
	w.closeSandbox()
	for _, c := range w.containers {
		w.kubelet.crashBackOff.DeleteEntry(w.backOffKey(c))
	}
	w.unmountVolumes()
	w.activity.Store(nil)
	close(w.stopped)
	w.writeFinalStatus(ctx, status)
}

// waitToDestroyNetwork holds up a pod's termination for as long as its node has no CNI configuration, without which
// the runtime cannot remove a sandbox. A deletion by force ends the wait.
func (w *worker) waitToDestroyNetwork(ctx context.Context) {
	w.readInbox()
	for w.sandbox != nil && !w.gone && w.networkError() != nil {
		if !sleep(ctx, retryPeriod) {
			return
		}
		w.syncStatus(ctx)
		w.warn(events.FailedToKillPod, `error killing pod: failed to "KillPodSandbox" for %q: `+
			"failed to destroy network for sandbox: cni plugin not initialized", w.pod.UID)
		w.readInbox()
	}
}

// awaitDeletion removes a finished pod from the API once someone has asked for that. It returns when the pod is gone.
func (w *worker) awaitDeletion(ctx context.Context) {
	for {
		request := w.readInbox()
		if w.gone {
			if isMirror(w.pod) {
				w.kubelet.forget(w)
			}
			return
		}
		var retry time.Time
		if w.pod.DeletionTimestamp != nil || request != nil && request.deleteMirror {
			if deleted := w.deleteFromAPI(ctx); !deleted {
				retry = time.Now().Add(retryPeriod)
			}
		}
		if !w.wakeUp.wait(ctx, retry) {
			return
		}
	}
}

// deleteFromAPI deletes the pod with no grace period. It returns false if it has to be tried again.
func (w *worker) deleteFromAPI(ctx context.Context) bool {
	if !w.kubelet.waitUntilRunning(ctx) {
		return false
	}
	err := w.kubelet.client.CoreV1().Pods(w.pod.Namespace).Delete(ctx, w.pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(w.pod.UID)),
	})
	return err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
}
