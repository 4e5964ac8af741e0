package kubelet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/kube"
)

// Adopt starts a kubelet for a copied node. The kubelet carries on from the statuses of the node and its pods.
// A node that had stopped reporting its status gets no kubelet.
func (f *Fleet) Adopt(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) error {
	_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	if ready != nil && ready.Status == corev1.ConditionUnknown {
		return nil
	}
	cniDaemonSet := ""
	for _, pod := range pods {
		cniDaemonSet = cmp.Or(cniDaemonSet, cniDaemonSetOf(pod))
	}
	k := f.newKubelet(ctx, node, cniDaemonSet)
	k.adopted = true
	if ready != nil && ready.Status == corev1.ConditionFalse {
		k.notReadyCause = errors.New(ready.Message)
	}
	k.adoptLeftOut(f.LeftOut.On(node.Name))
	for _, pod := range pods {
		if isMirror(pod) {
			k.writeCopiedManifest(pod)
		}
		k.learnSetups(pod)
		isNew := pod.Status.Phase == corev1.PodPending && len(kube.ContainerStatuses(pod)) == 0
		if isNew || podutil.IsPodTerminal(pod) {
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
		w := k.worker(pod)
		switch {
		case w.activity.Load() == nil: // admitArrivals starts this worker
		case isStuckTerminating(pod):
			go w.stayTerminating(ctx)
		default:
			go w.run(ctx)
		}
	}
	return k.boot(ctx)
}

// adoptLeftOut takes over the addresses and the images of the pods that are not played.
func (k *kubelet) adoptLeftOut(leftOut leftout.OnNode) {
	k.addresses.claim(leftOut.IPs)
	for _, pod := range leftOut.Pods {
		for c := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
			k.imageStore.keep(c.Image)
		}
	}
}

// isStuckTerminating reports whether the source's kubelet should have removed a pod more than a minute ago.
func isStuckTerminating(pod *corev1.Pod) bool {
	deadline := pod.DeletionTimestamp
	return deadline != nil && time.Since(deadline.Time) > time.Minute && len(pod.Finalizers) == 0
}

// resume sets a worker to the state that its pod's status describes.
func (w *worker) resume() {
	pod := w.pod
	w.startTime = ptr.Deref(pod.Status.StartTime, pod.CreationTimestamp).Time
	w.probeEpoch = time.Now()
	for _, c := range w.containers {
		w.resumeContainer(c)
	}
	anyHasRun := slices.ContainsFunc(w.containers, func(c *container) bool { return c.run != nil })
	if pod.Status.PodIP == "" && !anyHasRun {
		w.stuckBeforeStart = unlessExplained(w.kubelet.fleet.Behaviour.StuckBeforeStart(pod))
	} else {
		w.resumeSandbox()
		for _, c := range w.containers {
			if !c.running() {
				continue
			}
			w.openConsole(c)
			if pod.DeletionTimestamp != nil || !w.launchOperator(c, true) {
				w.standIn(c)
			}
		}
	}
	// The source's kubelet may have worded the same status differently, which is no reason to write it.
	w.markSynced(w.status())
}

// explainedWait is how long the twin's own network or volumes must hold a copied pod up, to be the reason why it was
// stuck. It is longer than an attach takes, and is over before a rehearsal makes its change.
const explainedWait = 15 * time.Second

// unlessExplained limits isStuck, which may be nil, to a pod that is stuck for a reason that the twin does not show.
// The result is first called when the pod has its network and its volumes. If those were long in coming, they were
// the reason, and the pod goes on.
func unlessExplained(isStuck func() bool) func() bool {
	if isStuck == nil {
		return nil
	}
	adopted := time.Now()
	isExplained := sync.OnceValue(func() bool { return time.Since(adopted) > explainedWait })
	return func() bool { return !isExplained() && isStuck() }
}

// resumeSandbox gives a copied pod its mounted volumes, its addresses and its sandbox.
func (w *worker) resumeSandbox() {
	for _, v := range w.pod.Spec.Volumes {
		_ = w.useClaim(v) // the volume is mounted, whatever has become of its claim
	}
	w.mounts.done = true
	w.kubelet.fleet.learnSigners(w.pod)
	for _, ip := range w.pod.Status.PodIPs {
		w.ips = append(w.ips, ip.IP)
	}
	if len(w.ips) == 0 {
		w.ips = []string{cmp.Or(w.pod.Status.PodIP, w.kubelet.hostIPs()[0])}
	}
	w.kubelet.addresses.claim(w.ips)
	w.openSandbox()
}

// resumeContainer sets a container to the state that its status describes, including its back-off.
func (w *worker) resumeContainer(c *container) {
	status := w.copiedStatus(c)
	c.restarts, c.previous = status.RestartCount, status.LastTerminationState.Terminated
	if waiting := status.State.Waiting; waiting != nil && !kube.IsStarting(waiting.Reason) {
		c.failure, c.reportedFailure = waiting, waiting
	}
	end := kube.LastTermination(status)
	switch {
	case status.State.Running != nil:
		c.run = w.resumeRun(c, status)
	case end != nil:
		c.run = &run{
			image:     c.spec.Image,
			resources: c.spec.Resources,
			started:   end.StartedAt.Time,
			ends:      cmp.Or(end.FinishedAt.Time, w.startTime),
			exitCode:  end.ExitCode,
			reason:    end.Reason,
			exited:    true,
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

// copiedStatus returns the status of a copied container. A dump may have been trimmed of its container statuses. Then
// the init containers of a running pod are taken to have succeeded, and its other containers to be running.
func (w *worker) copiedStatus(c *container) corev1.ContainerStatus {
	status := kube.ContainerStatusOf(w.pod, c.spec.Name)
	if status.Name != "" || w.pod.Status.Phase != corev1.PodRunning {
		return status
	}
	status = corev1.ContainerStatus{Ready: podutil.IsPodReady(w.pod)}
	if c.role == initRole {
		status.State.Terminated = &corev1.ContainerStateTerminated{}
	} else {
		status.State.Running = &corev1.ContainerStateRunning{}
	}
	return status
}

// resumeRun returns a run that has been going since the time in status. The probes that it has passed are not run.
func (w *worker) resumeRun(c *container, status corev1.ContainerStatus) *run {
	r := w.newRun(c, "", cmp.Or(status.State.Running.StartedAt.Time, w.startTime))
	r.ScriptDecides = false // a script cannot be taken up in the middle
	w.scheduleExit(r, r.started)
	if r.Exit != nil && due(r.ends) {
		// The container has outlived its prediction, which therefore counts from now.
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

// stayTerminating holds a pod that the source's kubelet has failed to stop, until the pod is deleted by force.
func (w *worker) stayTerminating(ctx context.Context) {
	for !w.gone && w.wakeUp.wait(ctx, time.Time{}) {
		w.readInbox()
	}
	w.run(ctx)
}
