package kubelet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

// Adopt starts a kubelet for a node of a copy, which carries on from where the
// statuses of the node and its pods leave off. A node that has stopped reporting gets none.
func (f *Fleet) Adopt(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) error {
	_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	if ready != nil && ready.Status == corev1.ConditionUnknown {
		return nil
	}
	agent := ""
	for _, pod := range pods {
		agent = cmp.Or(agent, cniDaemonSetOf(pod))
	}
	k := f.newKubelet(ctx, node, agent)
	if k.adopted = true; ready != nil && ready.Status == corev1.ConditionFalse {
		k.notReadyCause = errors.New(ready.Message)
	}
	for _, pod := range pods {
		if isMirror(pod) {
			k.writeCopiedManifest(pod)
		}
		if pod.Status.Phase == corev1.PodPending && len(kube.ContainerStatuses(pod)) == 0 || podutil.IsPodTerminal(pod) {
			k.podChanged(pod)
			continue
		}
		w := newWorker(k, pod)
		k.workers[podKey(pod)] = w
		w.resume()
		w.storeActivity()
	}
	f.addKubelet(k)
	for _, pod := range pods {
		switch w := k.worker(pod); {
		case w.activity.Load() == nil: // it goes through admission
		case pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > time.Minute && len(pod.Finalizers) == 0:
			go w.stayTerminating(ctx)
		default:
			go w.run(ctx)
		}
	}
	return k.boot(ctx)
}

// resume sets a worker to the state that its pod's status describes.
func (w *worker) resume() {
	pod := w.pod
	w.startTime, w.probeEpoch = ptr.Deref(pod.Status.StartTime, pod.CreationTimestamp).Time, time.Now()
	for _, c := range w.containers {
		w.resumeContainer(c)
	}
	if pod.Status.PodIP == "" && !slices.ContainsFunc(w.containers, func(c *container) bool { return c.run != nil }) {
		w.stuckBeforeStart = w.kubelet.fleet.Behaviour.StuckBeforeStart(pod)
	} else {
		w.resumeSandbox()
		for _, c := range w.containers {
			if c.running() {
				w.openConsole(c)
				w.standIn(c)
			}
		}
	}
	// The source's kubelet may word things otherwise, which is no reason to write.
	w.markSynced(w.status())
}

func (w *worker) resumeSandbox() {
	for _, v := range w.pod.Spec.Volumes {
		_ = w.useClaim(v) // it is mounted, whatever has become of the claim
	}
	w.mounts.done = true
	for _, ip := range w.pod.Status.PodIPs {
		w.ips = append(w.ips, ip.IP)
	}
	if len(w.ips) == 0 {
		w.ips = []string{cmp.Or(w.pod.Status.PodIP, w.kubelet.hostIPs()[0])}
	}
	w.kubelet.addresses.claim(w.ips)
	w.openSandbox()
}

func (w *worker) resumeContainer(c *container) {
	status := kube.ContainerStatusOf(w.pod, c.spec.Name)
	if status.Name == "" && w.pod.Status.Phase == corev1.PodRunning { // a dump that was cut down
		status = corev1.ContainerStatus{Ready: podutil.IsPodReady(w.pod), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
		if c.role == initRole {
			status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
		}
	}
	c.restarts, c.previous = status.RestartCount, status.LastTerminationState.Terminated
	if waiting := status.State.Waiting; waiting != nil && !kube.IsStarting(waiting.Reason) {
		c.failure, c.reportedFailure = waiting, waiting
	}
	switch end := kube.LastEnd(status); {
	case status.State.Running != nil:
		c.run = w.resumeRun(c, status)
	case end != nil:
		c.run = &run{
			image: c.spec.Image, resources: c.spec.Resources,
			started: end.StartedAt.Time, ends: cmp.Or(end.FinishedAt.Time, w.startTime), exitCode: end.ExitCode, reason: end.Reason, exited: true,
		}
	default:
		return
	}
	c.run.id, c.run.imageID = status.ContainerID, status.ImageID
	w.kubelet.imageStore.keep(c.spec.Image)
	if c.previous != nil && time.Since(c.previous.FinishedAt.Time) < kube.CrashBackOffReset {
		for range min(c.restarts, backOffSteps) {
			w.kubelet.crashBackOff.Next(w.backOffKey(c), time.Now())
		}
	}
}

// resumeRun returns a run that has been going since the time in status.
func (w *worker) resumeRun(c *container, status corev1.ContainerStatus) *run {
	r := w.newRun(c, "", cmp.Or(status.State.Running.StartedAt.Time, w.startTime))
	r.ScriptDecides = false                                         // its script is long under way
	if w.scheduleExit(r, r.started); r.Exit != nil && due(r.ends) { // it has outlived what it was meant to
		r.ends = time.Now().Add(r.Exit.After.Duration)
	}
	if ptr.Deref(status.Started, true) {
		r.Startup, r.startup, r.liveness = 0, nil, nil
	}
	if status.Ready {
		r.readiness = nil
	}
	for _, p := range []*prober{r.startup, r.readiness, r.liveness} {
		if p != nil && p.next.Before(time.Now()) {
			p.next = p.nextTickAfter(w.probeEpoch, time.Now())
		}
	}
	return r
}

// linger holds a pod that the source's kubelet has failed to stop, until it is deleted by force.
func (w *worker) stayTerminating(ctx context.Context) {
	for !w.gone && w.wake.wait(ctx, time.Time{}) {
		w.readInbox()
	}
	w.run(ctx)
}
