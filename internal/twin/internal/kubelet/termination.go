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
	// minimumGrace is what a process gets after SIGTERM, whatever preStop used up.
	minimumGrace = 2 * time.Second
	teardownTime = 500 * time.Millisecond
)

// stopOrder is the kubelet's own decision to end a pod.
type stopRequest struct {
	grace     *int64 // in seconds; nil for the pod's own
	setStatus func(*corev1.PodStatus)
	// retire is for a static pod whose manifest has gone or changed. It takes the mirror away too.
	deleteMirror bool
}

// stopping is the state of a pod whose containers are being ended for good.
type stopping struct {
	deadline  time.Time
	setStatus func(*corev1.PodStatus) // may be nil
}

func (w *worker) gracePeriod() time.Duration {
	seconds := ptr.Deref(w.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	return time.Duration(ptr.Deref(w.pod.DeletionGracePeriodSeconds, seconds)) * time.Second
}

func (w *worker) activeDeadline() time.Time {
	if seconds := w.pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		return w.startTime.Add(time.Duration(*seconds) * time.Second)
	}
	return time.Time{}
}

func (w *worker) considerStopping(order *stopRequest) {
	switch {
	case isMirror(w.pod):
		if order != nil && w.stopping == nil {
			w.beginStopping(w.gracePeriod(), order.setStatus)
		}
	case w.gone:
		w.beginStopping(0, nil)
	case w.pod.DeletionTimestamp != nil:
		w.beginStopping(w.gracePeriod(), nil)
	case w.stopping != nil:
	case order != nil && order.grace != nil:
		w.beginStopping(time.Duration(*order.grace)*time.Second, order.setStatus)
	case order != nil:
		w.beginStopping(w.gracePeriod(), order.setStatus)
	case due(w.activeDeadline()):
		const reason, message = "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
		w.kubelet.recorder.Event(w.pod, corev1.EventTypeNormal, reason, message)
		w.beginStopping(w.gracePeriod(), func(s *corev1.PodStatus) {
			s.Phase, s.Reason, s.Message = corev1.PodFailed, reason, message
		})
	}
}

// beginStopping may be called again, which can only bring the deadline forward.
func (w *worker) beginStopping(grace time.Duration, setStatus func(*corev1.PodStatus)) {
	if w.stopping == nil {
		w.stopping = &stopping{setStatus: setStatus}
	}
	w.stopping.deadline = earliest(w.stopping.deadline, time.Now().Add(grace))
}

// stopContainers signals the containers whose turn has come: all at once, but
// for sidecars, which go last and in reverse order. It returns true when all are down.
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

// stop runs preStop, then sends SIGTERM, then SIGKILL at the deadline.
func (w *worker) stop(c *container, deadline time.Time) {
	r, term := c.run, time.Now()
	if !r.stopRequested {
		r.stopRequested = true
		if hook := ptr.Deref(c.spec.Lifecycle, corev1.Lifecycle{}).PreStop; hook != nil && hook.Exec != nil {
			w.preStop(c, hook.Exec.Command, deadline)
		} else {
			term = earliest(term.Add(hookTime(hook)), deadline)
			r.terminate(term)
		}
	}
	if soonest := term.Add(minimumGrace); deadline.Before(soonest) {
		deadline = soonest
	}
	r.endBy(deadline, exitSIGKILL)
}

// terminate has SIGTERM arrive at a time.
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

// restart stops c so that it starts again. why has a verb for its name.
func (w *worker) restart(c *container, why string) {
	if !c.run.stopRequested {
		w.event(c, corev1.EventTypeNormal, events.KillingContainer, why, c.spec.Name)
		w.stop(c, time.Now().Add(w.gracePeriod()))
		c.run.mustRestart = true
	}
}

// finish gives up what the pod held, and publishes its final phase.
func (w *worker) finish(ctx context.Context) {
	sleep(ctx, teardownTime)
	for w.readInbox(); w.sandbox != nil && !w.gone && w.networkError() != nil && sleep(ctx, retryPeriod); w.readInbox() {
		w.syncStatus(ctx)
		w.kubelet.recorder.Eventf(w.pod, corev1.EventTypeWarning, events.FailedToKillPod,
			`error killing pod: failed to "KillPodSandbox" for %q: failed to destroy network for sandbox: cni plugin not initialized`, w.pod.UID)
	}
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

// awaitDeletion removes a finished pod from the API once someone has asked for that.
func (w *worker) awaitDeletion(ctx context.Context) {
	for {
		var retry time.Time
		order := w.readInbox()
		if w.gone {
			if isMirror(w.pod) {
				w.kubelet.forget(w)
			}
			return
		}
		if (w.pod.DeletionTimestamp != nil || order != nil && order.deleteMirror) && !w.deleteFromAPI(ctx) {
			retry = time.Now().Add(retryPeriod)
		}
		if !w.wake.wait(ctx, retry) {
			return
		}
	}
}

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
