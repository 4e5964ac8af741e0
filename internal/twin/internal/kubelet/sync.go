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
	// containerStartTime is how long the runtime takes to start a container that it has created.
	containerStartTime = 100 * time.Millisecond
	// oomTime is how long a process takes to outgrow a limit that is too small for it.
	oomTime = 2 * time.Second
)

// sync moves the pod one step towards its spec, and returns when to sync next. It has the order of SyncPod in
// k8s.io/kubernetes/pkg/kubelet/kubelet.go: status, network, volumes, and then the sandbox and the containers.
func (w *worker) sync(ctx context.Context) time.Time {
	w.startAgain(ctx)
	if w.hasRunToCompletion() {
		w.beginStopping(w.gracePeriod(), nil)
		w.wakeUp.raise()
		return time.Time{}
	}
	w.resize(ctx)
	w.applyRestartRules()
	for _, c := range w.containers {
		c.reportedFailure = c.failure
		if c.started() && !c.ready() {
			w.runProbe(c, c.run.readiness) // a kubelet probes an unready container on each sync
		}
	}
	w.syncStatus(ctx)

	if err := w.networkError(); err != nil {
		w.warn(events.NetworkNotReady, "network is not ready: %v", err)
		return time.Now().Add(networkRetry)
	}
	if retry := w.mountVolumes(); !retry.IsZero() {
		return retry
	}
	if w.kubelet.isOlderThan(quietAboutPullSecrets) {
		w.noteMissingPullSecrets()
	}
	if w.stuckBeforeStart != nil && w.stuckBeforeStart() {
		return jitteredAfter(resyncPeriod)
	}
	if w.sandbox == nil {
		if created := w.createSandbox(ctx); !created {
			return jitteredAfter(retryPeriod)
		}
	}
	w.nextResync = jitteredAfter(resyncPeriod)
	if w.restartingAll {
		return w.nextResync
	}
	next := w.syncContainers(ctx)
	return earliest(w.nextResync, next)
}

// syncContainers starts the containers whose turn has come, and restarts those whose image has changed. It returns when
// that calls for another sync, or the zero time. It mirrors computePodActions in
// k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_manager.go.
func (w *worker) syncContainers(ctx context.Context) (next time.Time) {
	initialized := slices.ContainsFunc(w.containers, func(c *container) bool {
		return c.role == appRole && c.run != nil && !c.run.mustRestart
	})
	for _, c := range w.containers {
		if c.role == initRole && initialized {
			continue
		}
		if c.running() && c.role != initRole && c.run.image != c.spec.Image {
			w.restart(c, c.killMessage("definition changed", true))
		}
		hadStarted := c.started() // the next container waits for a sync that finds a sidecar started
		if c.shouldRun(w.pod) {
			resync := w.start(ctx, c)
			next = earliest(next, resync)
		}
		blocksTheRest := c.role == initRole && !c.ready() || c.role == sidecarRole && !hadStarted
		if blocksTheRest && !initialized {
			break
		}
	}
	return next
}

// hasRunToCompletion reports whether the pod has succeeded or failed, so that only sidecars may still be running.
// It mirrors getPhase in k8s.io/kubernetes/pkg/kubelet/kubelet_pods.go.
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

// applyRestartRules kills all containers, so that they start again, when one's exit matches a RestartAllContainers
// rule. It mirrors ShouldAllContainersRestart in k8s.io/kubernetes/pkg/kubelet/container/helpers.go.
func (w *worker) applyRestartRules() {
	if !w.restartingAll && !slices.ContainsFunc(w.containers, (*container).triggersRestartAll) {
		return
	}
	w.restartingAll = false
	for _, c := range w.containers {
		if c.run == nil {
			continue
		}
		c.run.mustRestart = true
		if !c.running() {
			continue
		}
		w.restartingAll = true
		if killed := c.run.endBy(time.Now(), exitSIGKILL); killed {
			c.run.reason = "RestartingAllContainers"
		}
	}
}

// triggersRestartAll reports whether the container's exit matches a RestartAllContainers rule that has not yet been
// applied.
func (c *container) triggersRestartAll() bool {
	if c.run == nil || !c.run.exited || c.run.mustRestart {
		return false
	}
	rule, ok := podutil.FindMatchingContainerRestartRule(*c.spec, c.run.exitCode)
	return ok && rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers
}

// start tries to start a container, and returns when the outcome calls for another sync.
// It mirrors startContainer in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_container.go.
func (w *worker) start(ctx context.Context, c *container) time.Time {
	if remaining := w.crashBackOff(c); remaining > 0 {
		return jitteredAfter(min(remaining, resyncPeriod))
	}
	if failure := w.kubelet.fleet.Behaviour.StartFailure(w.pod, c.spec); failure != nil {
		c.failure = failure
		return jitteredAfter(retryPeriod)
	}
	id, failure := w.ensureImage(ctx, c)
	c.failure = failure
	if failure != nil {
		return jitteredAfter(retryPeriod)
	}
	if err := w.checkConfig(c); err != nil {
		w.event(c, corev1.EventTypeWarning, events.FailedToCreateContainer, "Error: %v", err)
		c.failure = &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: err.Error()}
		return jitteredAfter(retryPeriod)
	}
	w.event(c, corev1.EventTypeNormal, events.CreatedContainer, "Container created")
	sleep(ctx, containerStartTime)

	if c.run != nil {
		c.previous = c.run.terminated()
		c.restarts++
	}
	c.reportedFailure = nil
	c.run = w.newRun(c, id, time.Now())
	if w.kubelet.fleet.Behaviour.TooLittleMemory(w.pod, c.spec) {
		w.failToRun(c, initOutOfMemory)
		return time.Now().Add(relistDelay)
	}
	w.openConsole(c)
	if message := w.missingProgram(c); message != "" {
		c.run.end()
		w.failToRun(c, message)
		return time.Now().Add(relistDelay)
	}
	w.event(c, corev1.EventTypeNormal, events.StartedContainer, "Container started")
	c.run.flaw = w.kubelet.fleet.Behaviour.Examine(w.setupOf(c))
	w.launch(ctx, c)
	w.postStart(ctx, c)
	return time.Now().Add(relistDelay)
}

// crashBackOff returns how much longer a container must wait to be restarted, and reports a wait as CrashLoopBackOff.
// It mirrors doBackOff in k8s.io/kubernetes/pkg/kubelet/kuberuntime/kuberuntime_manager.go.
func (w *worker) crashBackOff(c *container) time.Duration {
	if c.run == nil {
		return 0
	}
	backOff, key := w.kubelet.crashBackOff, w.backOffKey(c)
	if !backOff.IsInBackOffSince(key, c.run.ends) {
		backOff.Next(key, c.run.ends)
		return 0
	}
	delay, pod := backOff.Get(key), format.Pod(w.pod)
	w.event(c, corev1.EventTypeWarning, events.BackOffStartContainer,
		"Back-off restarting failed container %s in pod %s", c.spec.Name, pod)
	c.failure = &corev1.ContainerStateWaiting{
		Reason:  kubecontainer.ErrCrashLoopBackOff.Error(),
		Message: fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", delay, c.spec.Name, pod),
	}
	return time.Until(c.run.ends.Add(delay))
}

// backOffKey includes the image and the resources, so that a change of either resets the back-off.
// It mirrors GetBackoffKey in k8s.io/kubernetes/pkg/kubelet/kuberuntime/helpers.go.
func (w *worker) backOffKey(c *container) string {
	return fmt.Sprint(w.pod.UID, "/", c.spec.Name, "/", c.spec.Image, "/", c.spec.Resources.String())
}

// newRun returns a run of a container with its prediction and its probers. Its end is not yet set.
func (w *worker) newRun(c *container, imageID string, started time.Time) *run {
	id := sha256.Sum256(fmt.Append(nil, w.pod.UID, c.spec.Name, c.restarts))
	r := &run{
		Prediction: w.kubelet.fleet.Behaviour.Predict(w.pod, c.spec, w.kubelet.imageStore.platform),
		id:         fmt.Sprintf("containerd://%x", id),
		image:      c.spec.Image,
		imageID:    imageID,
		resources:  c.spec.Resources,
		started:    started,
	}
	r.startup = w.newProber(r, "Startup", c.spec.StartupProbe)
	r.readiness = w.newProber(r, "Readiness", c.spec.ReadinessProbe)
	r.liveness = w.newProber(r, "Liveness", c.spec.LivenessProbe)
	return r
}

// scheduleExit sets the predicted end of a run that has no script, counted from the time at which its work begins.
func (w *worker) scheduleExit(r *run, begins time.Time) {
	w.actOnFlaw(r, begins)
	if r.Exit != nil {
		if changed := r.endBy(begins.Add(r.Exit.After.Duration), r.Exit.Code); changed {
			r.reason = cmp.Or(r.ExitReason, r.reason)
		}
	}
	w.enforceMemoryLimit(r)
}

// enforceMemoryLimit schedules an OOM kill for a run that needs more memory than its own limit or its pod's.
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
	exceedsPodLimit := w.pod.Spec.Resources != nil && exceeds(w.pod.Spec.Resources.Limits)
	if !exceeds(r.resources.Limits) && !exceedsPodLimit {
		return
	}
	at := time.Now().Add(oomTime)
	if !r.ends.IsZero() && !at.Before(r.ends) {
		at = r.ends.Add(-time.Nanosecond) // a short task needs the memory too
	}
	if killed := r.endBy(at, exitSIGKILL); killed {
		r.reason = "OOMKilled"
	}
}
