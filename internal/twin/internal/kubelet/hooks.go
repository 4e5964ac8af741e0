package kubelet

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/utils/ptr"
)

// postStartTimeout bounds a postStart hook, because the hook holds up everything else in its pod.
const postStartTimeout = 2 * time.Minute

// hookTime returns how long a lifecycle hook without a command takes. An HTTP request succeeds at once.
func hookTime(hook *corev1.LifecycleHandler) time.Duration {
	if hook == nil || hook.Sleep == nil {
		return 0
	}
	return time.Duration(hook.Sleep.Seconds) * time.Second
}

// postStart runs a container's postStart hook, and stops the container if the hook fails.
// It mirrors the end of startContainer in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_container.go.
func (w *worker) postStart(ctx context.Context, c *container) {
	hook := ptr.Deref(c.spec.Lifecycle, corev1.Lifecycle{}).PostStart
	if hook == nil || hook.Exec == nil || !c.run.ScriptDecides || !c.running() {
		sleep(ctx, hookTime(hook))
		return
	}
	runHook := w.command(c, hook.Exec.Command)
	result := runHook(postStartTimeout)
	if !result.failed() || result.timedOut {
		return
	}
	w.event(c, corev1.EventTypeWarning, events.FailedPostStartHook, "PostStartHook failed")
	w.event(c, corev1.EventTypeNormal, events.KillingContainer, events.FailedPostStartHook)
	w.stop(c, time.Now().Add(w.gracePeriod()))
	// A real kubelet shows nothing until the container has stopped. The message leaves out the hook's output, which may
	// hold anything.
	c.failure = &corev1.ContainerStateWaiting{Reason: "PostStartHookError", Message: "its postStart hook failed"}
	c.reportedFailure = c.failure
	c.run.postStartFailed = true
}

// preStop runs the command of a preStop hook in a goroutine of its own. It sends SIGTERM to the container when the
// command has ended or the deadline has come.
func (w *worker) preStop(c *container, command []string, deadline time.Time) {
	r := c.run
	runHook := w.command(c, command)
	go func() {
		result := runHook(time.Until(deadline))
		w.enqueue(func() {
			if result.failed() && !result.timedOut {
				w.event(c, corev1.EventTypeWarning, events.FailedPreStopHook, "PreStopHook failed")
			}
			r.terminate(time.Now())
		})
	}()
}
