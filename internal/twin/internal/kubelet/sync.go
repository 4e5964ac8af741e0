package kubelet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubecontainer "k8s.io/kubernetes/pkg/kubelet/container"
	"k8s.io/kubernetes/pkg/kubelet/events"
	"k8s.io/kubernetes/pkg/kubelet/util/format"
)

const (
	containerStartTime = 100 * time.Millisecond
	// oomTime is how long a process takes to outgrow a limit that is too small for it.
	oomTime = 2 * time.Second
)

// sync moves the pod one step towards its spec, in the kubelet's order: status,
// volumes, sandbox, containers. It returns when to sync next.
func (w *worker) sync(ctx context.Context) time.Time {
	if w.hasRunToCompletion() {
		w.beginStopping(w.gracePeriod(), nil)
		w.wake.raise()
		return time.Time{}
	}
	w.resize(ctx)
	w.applyRestartRules()
	for _, c := range w.containers {
		c.reportedFailure = c.failure
		if c.started() && !c.ready() {
			w.runProbe(c, c.run.readiness) // an unready container is probed on each sync
		}
	}
	w.syncStatus(ctx)

	if err := w.networkError(); err != nil {
		w.kubelet.recorder.Eventf(w.pod, corev1.EventTypeWarning, events.NetworkNotReady, "network is not ready: %v", err)
		return time.Now().Add(networkRetry)
	}
	if retry := w.mountVolumes(); !retry.IsZero() {
		return retry
	}
	if w.stuckBeforeStart != nil && w.stuckBeforeStart() {
		return jitteredAfter(resyncPeriod)
	}
	if w.sandbox == nil && !w.createSandbox(ctx) {
		return jitteredAfter(retryPeriod)
	}
	w.nextResync = jitteredAfter(resyncPeriod)
	next := w.nextResync
	if w.restartingAll {
		return next
	}
	initialized := slices.ContainsFunc(w.containers, func(c *container) bool { return c.role == appRole && c.run != nil && !c.run.mustRestart })
	for _, c := range w.containers {
		if c.role == initRole && initialized {
			continue
		}
		if c.running() && c.run.image != c.spec.Image {
			w.restart(c, "Container %s definition changed, will be restarted")
		}
		if c.shouldRun(w.pod) {
			next = earliest(next, w.start(ctx, c))
		}
		waitFor := c.role == initRole && !c.ready() || c.role == sidecarRole && !c.started()
		if waitFor && !initialized {
			break
		}
	}
	return next
}

// workIsDone reports whether nothing but sidecars will ever run again.
func (w *worker) hasRunToCompletion() bool {
	if w.restartingAll {
		return false
	}
	for _, c := range w.containers {
		over := !c.running() && !c.shouldRun(w.pod)
		if c.role == initRole && over && !c.succeeded() {
			return true
		}
		if c.role == appRole && !over {
			return false
		}
	}
	return true
}

// applyRestartRules takes the whole pod down and up again when a container's
// exit matches a RestartAllContainers rule.
func (w *worker) applyRestartRules() {
	for _, c := range w.containers {
		if c.run == nil || !c.run.exited || c.run.mustRestart {
			continue
		}
		if rule, ok := podutil.FindMatchingContainerRestartRule(*c.spec, c.run.exitCode); ok && rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers {
			w.restartingAll = true
		}
	}
	if !w.restartingAll {
		return
	}
	w.restartingAll = false
	for _, c := range w.containers {
		if c.run == nil {
			continue
		}
		c.run.mustRestart = true
		if c.running() {
			w.restartingAll = true
			if c.run.endBy(time.Now(), exitSIGKILL) {
				c.run.reason = "RestartingAllContainers"
			}
		}
	}
}

// start tries to start c, and returns when the outcome calls for another sync.
func (w *worker) start(ctx context.Context, c *container) time.Time {
	if remaining := w.crashBackOff(c); remaining > 0 {
		return jitteredAfter(min(remaining, resyncPeriod))
	}
	if obstacle := w.kubelet.fleet.Behaviour.StartFailure(w.pod, c.spec); obstacle != nil {
		c.failure = obstacle
		return jitteredAfter(retryPeriod)
	}
	id, failure := w.ensureImage(ctx, c)
	if c.failure = failure; failure != nil {
		return jitteredAfter(retryPeriod)
	}
	if err := w.checkConfig(c); err != nil {
		w.event(c, corev1.EventTypeWarning, events.FailedToCreateContainer, "Error: %v", err)
		c.failure = &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: err.Error()}
		return jitteredAfter(retryPeriod)
	}
	w.event(c, corev1.EventTypeNormal, events.CreatedContainer, "Container created")
	sleep(ctx, containerStartTime)
	w.event(c, corev1.EventTypeNormal, events.StartedContainer, "Container started")

	if c.run != nil {
		c.previous = c.run.terminated()
		c.restarts++
	}
	c.reportedFailure, c.run = nil, w.newRun(c, id, time.Now())
	w.launch(ctx, c)
	w.postStart(ctx, c)
	return time.Now().Add(relistDelay)
}

// crashBackOff returns how much longer c must wait to be restarted.
func (w *worker) crashBackOff(c *container) time.Duration {
	if c.run == nil {
		return 0
	}
	backOff, key := w.kubelet.crashBackOff, w.backOffKey(c)
	if !backOff.IsInBackOffSince(key, c.run.ends) {
		backOff.Next(key, c.run.ends)
		return 0
	}
	w.event(c, corev1.EventTypeWarning, events.BackOffStartContainer, "Back-off restarting failed container %s in pod %s", c.spec.Name, format.Pod(w.pod))
	c.failure = &corev1.ContainerStateWaiting{
		Reason:  kubecontainer.ErrCrashLoopBackOff.Error(),
		Message: fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", backOff.Get(key), c.spec.Name, format.Pod(w.pod)),
	}
	return time.Until(c.run.ends.Add(backOff.Get(key)))
}

// backOffKey changes with the image and the resources, which resets the back-off.
func (w *worker) backOffKey(c *container) string {
	return fmt.Sprint(w.pod.UID, "/", c.spec.Name, "/", c.spec.Image, "/", c.spec.Resources.String())
}

func (w *worker) newRun(c *container, imageID string, started time.Time) *run {
	r := &run{
		Prediction: w.kubelet.fleet.Behaviour.Predict(w.pod, c.spec, w.kubelet.imageStore.platform),
		id:         fmt.Sprintf("containerd://%x", sha256.Sum256(fmt.Append(nil, w.pod.UID, c.spec.Name, c.restarts))),
		image:      c.spec.Image, imageID: imageID, resources: c.spec.Resources, started: started,
	}
	r.startup = w.newProber(r, "Startup", c.spec.StartupProbe)
	r.readiness = w.newProber(r, "Readiness", c.spec.ReadinessProbe)
	r.liveness = w.newProber(r, "Liveness", c.spec.LivenessProbe)
	return r
}

// foretell sets the end of a run that has no script, and begins its work at a time.
func (w *worker) scheduleExit(r *run, begins time.Time) {
	if r.Exit != nil && r.endBy(begins.Add(r.Exit.After.Duration), r.Exit.Code) {
		r.reason = cmp.Or(r.ExitReason, r.reason)
	}
	w.enforceMemoryLimit(r)
}

// enforceMemoryLimit dooms a run that needs more than its own limit or its pod's.
func (w *worker) enforceMemoryLimit(r *run) {
	needed := r.Memory
	if r.shell != nil {
		_, held := r.shell.Usage()
		needed += held
	}
	exceeds := func(limits corev1.ResourceList) bool {
		limit := limits.Memory()
		return !limit.IsZero() && needed > limit.Value()
	}
	if !exceeds(r.resources.Limits) && (w.pod.Spec.Resources == nil || !exceeds(w.pod.Spec.Resources.Limits)) {
		return
	}
	at := time.Now().Add(oomTime)
	if !r.ends.IsZero() && !at.Before(r.ends) {
		at = r.ends.Add(-time.Nanosecond) // a short task needs the memory too
	}
	if r.endBy(at, exitSIGKILL) {
		r.reason = "OOMKilled"
	}
}
