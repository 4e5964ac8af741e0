package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/utils/ptr"
)

// longestHook bounds a postStart hook, which holds up all else in its pod.
const postStartTimeout = 2 * time.Minute

// hookTime is how long a lifecycle hook without a command takes. A request succeeds at once.
func hookTime(hook *corev1.LifecycleHandler) time.Duration {
	if hook == nil || hook.Sleep == nil {
		return 0
	}
	return time.Duration(hook.Sleep.Seconds) * time.Second
}

func (w *worker) postStart(ctx context.Context, c *container) {
	hook := ptr.Deref(c.spec.Lifecycle, corev1.Lifecycle{}).PostStart
	if hook == nil || hook.Exec == nil || !c.run.ScriptDecides || !c.running() {
		sleep(ctx, hookTime(hook))
		return
	}
	if o := w.command(c, hook.Exec.Command)(postStartTimeout); o.failed() && !o.timedOut {
		w.event(c, corev1.EventTypeWarning, events.FailedPostStartHook, "PostStartHook failed")
		w.event(c, corev1.EventTypeNormal, events.KillingContainer, events.FailedPostStartHook)
		w.stop(c, time.Now().Add(w.gracePeriod()))
		// A real kubelet shows nothing until that is over. The hook's output is left out, since it may hold anything.
		c.failure = &corev1.ContainerStateWaiting{Reason: "PostStartHookError", Message: "its postStart hook failed"}
		c.reportedFailure, c.run.postStartFailed = c.failure, true
	}
}

// preStop runs a command beside the worker, and sends SIGTERM when that has ended or the deadline has come.
func (w *worker) preStop(c *container, command []string, deadline time.Time) {
	r, run := c.run, w.command(c, command)
	go func() {
		o := run(time.Until(deadline))
		w.enqueue(func() {
			if o.failed() && !o.timedOut {
				w.event(c, corev1.EventTypeWarning, events.FailedPreStopHook, "PreStopHook failed")
			}
			r.terminate(time.Now())
		})
	}()
}
