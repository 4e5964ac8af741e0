package kubelet

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubecontainer "k8s.io/kubernetes/pkg/kubelet/container"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/drivers"
)

// A pod that nothing else prompts is synced again after resyncPeriod, or after retryPeriod if its sync failed. Each is
// stretched by up to syncJitter. This mirrors completeWork in k8s.io/kubernetes/pkg/kubelet/pod_workers.go.
const (
	resyncPeriod = time.Minute
	retryPeriod  = 10 * time.Second
	syncJitter   = 0.5
)

// relistDelay is how long the kubelet's one-second poll of the runtime takes,
// on average, to notice that something started or exited.
const relistDelay = 400 * time.Millisecond

// worker takes one pod through its life, as a pod worker does in k8s.io/kubernetes/pkg/kubelet/pod_workers.go.
// Only the worker's own goroutine may use the fields below inbox.
type worker struct {
	kubelet *kubelet
	// initialPod is the pod as it arrived.
	initialPod *corev1.Pod
	// plugin is nil unless the pod is a part of a CSI driver, or a device plugin.
	plugin *drivers.Pod
	// consoles has the consoles of each container's last two runs.
	consoles atomic.Pointer[[]*console]
	// activity is nil unless the pod holds resources on the node.
	activity atomic.Pointer[PodActivity]
	// wakeUp makes the worker's goroutine look at the pod.
	wakeUp signal
	// stopped is closed when the containers have stopped for good.
	stopped chan struct{}

	// inbox is where other goroutines leave news for the worker.
	inbox struct {
		sync.Mutex
		// pod is the latest version that the informer has seen.
		pod *corev1.Pod
		// removed is the UID of the pod once it has left the API.
		removed types.UID
		stop    *stopRequest
		tasks   []func()
	}

	pod *corev1.Pod
	// gone is set if the pod is no longer in the API.
	gone       bool
	containers []*container
	mounts     mounts
	// sandbox and ips are nil until the sandbox has been created.
	sandbox *sandbox
	ips     []string

	startTime time.Time
	// probeEpoch is the time from which the periods of all the pod's probes are counted.
	probeEpoch time.Time
	nextSync   time.Time
	// nextResync is the time of the next periodic sync. If nextSync equals it, nothing else calls for a sync.
	nextResync time.Time

	// syncedStatus is the last status that the API is known to have accepted, and syncedVersion is the pod's resource
	// version at that time. The API may hold that status in another form.
	syncedStatus  corev1.PodStatus
	syncedVersion string

	// stuckBeforeStart, if set, reports whether a copied pod is still stuck before its sandbox.
	stuckBeforeStart func() bool
	// stopping is nil until the pod begins to terminate.
	stopping *stopping
	// restartingAll is set while a RestartAllContainers rule takes every container down.
	restartingAll bool
	// resizePending says why the resources in the spec have not been allocated. It is empty if they have.
	resizePending string
	// resizeError says why the resources that were allocated have not been applied. It is empty if they have.
	resizeError string
}

func newWorker(k *kubelet, pod *corev1.Pod) *worker {
	w := &worker{
		kubelet:    k,
		initialPod: pod,
		plugin:     drivers.Recognise(kube.WorkloadOf(pod).Name, &pod.Spec),
		wakeUp:     newSignal(),
		stopped:    make(chan struct{}),
		pod:        pod,
		startTime:  time.Now(),
	}
	for spec, kind := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		w.containers = append(w.containers, newContainer(spec, kind))
	}
	return w
}

// post calls write with the inbox locked, and wakes the worker.
func (w *worker) post(write func()) {
	w.inbox.Lock()
	defer w.inbox.Unlock()
	write()
	w.wakeUp.raise()
}

// update tells the worker of a new version of its pod.
func (w *worker) update(pod *corev1.Pod) { w.post(func() { w.inbox.pod = pod }) }

// remove tells the worker that the pod with this UID has left the API.
func (w *worker) remove(uid types.UID) { w.post(func() { w.inbox.removed = uid }) }

// requestStop asks the worker to terminate its pod.
func (w *worker) requestStop(request *stopRequest) { w.post(func() { w.inbox.stop = request }) }

// enqueue has the worker's own goroutine run a task.
func (w *worker) enqueue(task func()) {
	w.post(func() { w.inbox.tasks = append(w.inbox.tasks, task) })
}

// readInbox takes in what has happened in the API, and runs the queued tasks. It returns the request to stop, if there
// has been one. The request stays in the inbox.
func (w *worker) readInbox() *stopRequest {
	w.inbox.Lock()
	pod, removed, stop, tasks := w.inbox.pod, w.inbox.removed, w.inbox.stop, w.inbox.tasks
	w.inbox.tasks = nil
	w.inbox.Unlock()
	if pod != nil {
		w.observePod(pod)
	}
	w.gone = removed == w.pod.UID
	for _, task := range tasks {
		task()
	}
	return stop
}

// observePod takes a version of the pod, unless the worker has a newer one. The informer may be behind the answer to
// the worker's own last write. Once it has caught up, its pod replaces that answer, so that only one copy is kept.
func (w *worker) observePod(pod *corev1.Pod) {
	order, err := resourceversion.CompareResourceVersion(pod.ResourceVersion, w.pod.ResourceVersion)
	if err == nil && order < 0 {
		return
	}
	if pod.Generation != w.pod.Generation {
		w.syncBy(time.Now())
	}
	w.pod = pod
	for _, c := range w.containers {
		c.spec = kubecontainer.GetContainerSpec(pod, c.spec.Name)
	}
	for spec, kind := range podutil.ContainerIter(&pod.Spec, podutil.EphemeralContainers) {
		_, reported := podutil.GetContainerStatus(pod.Status.EphemeralContainerStatuses, spec.Name)
		known := slices.ContainsFunc(w.containers, func(c *container) bool { return c.spec.Name == spec.Name })
		if !reported && !known {
			w.containers = append(w.containers, newContainer(spec, kind))
			w.syncBy(time.Now())
		}
	}
}

// syncBy has the pod synced no later than t. A zero time changes nothing.
func (w *worker) syncBy(t time.Time) { w.nextSync = earliest(w.nextSync, t) }

// run is the goroutine of an admitted pod. It returns when the pod has left the API, or when ctx ends.
func (w *worker) run(ctx context.Context) {
	w.syncBy(time.Now())
	for {
		if !w.kubelet.waitUntilRunning(ctx) {
			return
		}
		request := w.readInbox()
		w.considerStopping(request)
		w.pollRuntime()
		if isMirror(w.pod) && w.stopping == nil && (w.gone || w.pod.DeletionTimestamp != nil) {
			w.replaceMirror(ctx)
		}
		if w.stopping != nil {
			if allDown := w.stopContainers(); allDown {
				break
			}
		}
		if w.stopping == nil && due(w.nextSync) {
			w.nextSync = time.Time{}
			next := w.sync(ctx)
			w.syncBy(next)
		} else {
			w.syncStatus(ctx)
		}
		w.storeActivity()
		if !w.waitForWork(ctx) {
			return
		}
	}
	w.finish(ctx)
	w.awaitDeletion(ctx)
}

// waitForWork waits until the worker is woken or something is due. It returns false if ctx has ended.
func (w *worker) waitForWork(ctx context.Context) bool {
	skipsResync := w.canSkipResync()
	if skipsResync {
		w.nextSync = time.Time{}
	}
	if !w.wakeUp.wait(ctx, w.nextWake()) {
		return false
	}
	if skipsResync {
		// A real kubelet would have gone on syncing, and would now be anywhere in its period.
		w.nextResync = time.Now().Add(rand.N(resyncPeriod))
		w.nextSync = w.nextResync
	}
	return true
}

// canSkipResync reports whether periodic syncs would find nothing to do. Skipping them makes a healthy pod cost nothing
// until something wakes its worker.
func (w *worker) canSkipResync() bool {
	for _, v := range w.mounts.contents {
		if v.projected {
			return false // each sync refreshes its files
		}
	}
	if w.stopping != nil || w.resizePending != "" || w.resizeError != "" || w.restartingAll {
		return false
	}
	if !w.nextSync.Equal(w.nextResync) || w.syncedVersion != w.pod.ResourceVersion {
		return false
	}
	unhealthy := slices.ContainsFunc(w.containers, func(c *container) bool { return !c.ready() || c.failure != nil })
	return !unhealthy && w.networkError() == nil
}

// pollRuntime notices a lost sandbox and containers that have exited, and sends the probes and the signals that
// are due.
func (w *worker) pollRuntime() {
	if w.sandbox != nil && w.sandbox.ctx.Err() != nil {
		w.loseSandbox()
	}
	for _, c := range w.containers {
		if !c.running() {
			continue
		}
		if due(c.run.exitNoticedAt()) {
			w.handleExit(c)
			w.syncBy(time.Now())
		} else {
			w.runDueProbes(c)
			w.advanceShutdown(c)
		}
	}
}

// nextWake returns when the next sync, exit, probe or deadline is due. It returns the zero time if none ever is.
func (w *worker) nextWake() time.Time {
	var next time.Time
	if w.stopping == nil {
		next = earliest(w.nextSync, w.activeDeadline())
	}
	for _, c := range w.containers {
		if c.running() {
			next = earliest(next, c.run.exitNoticedAt(), c.run.shutdown.signalDue(), c.run.nextProbe(nil))
		}
	}
	return next
}

// storeActivity updates the copy of the pod's activity that other goroutines read.
func (w *worker) storeActivity() {
	a := &PodActivity{Pod: w.pod, Next: w.activeDeadline(), emptyDirs: w.emptyDirs()}
	if w.resizePending != "" {
		a.Pod = w.activity.Load().Pod // the pod holds only the resources that it was last granted
	}
	for _, c := range w.containers {
		switch {
		case c.running():
			a.Running = append(a.Running, c.usage())
			a.Next = earliest(a.Next, c.run.exitNoticedAt(), c.run.nextProbe((*prober).mayChange))
			a.Next = earliest(a.Next, c.run.shutdown.signalDue())
		case c.failure == nil && c.run != nil && c.shouldRun(w.pod), c.inCrashLoop():
			a.Next = earliest(a.Next, w.nextSync)
		}
	}
	w.activity.Store(a)
	w.reportPlugin()
	w.kubelet.usageChanged.Store(true)
}

// jitteredAfter returns the time at which d, stretched by up to syncJitter, will have passed.
func jitteredAfter(d time.Duration) time.Time { return time.Now().Add(wait.Jitter(d, syncJitter)) }

// ref returns the reference for a container's events.
func (w *worker) ref(c *container) *corev1.ObjectReference {
	ref, _ := kubecontainer.GenerateContainerRef(w.pod, c.spec) // fails only for a container of another pod
	return ref
}

// event records an event about one of the pod's containers.
func (w *worker) event(c *container, eventType, reason, format string, args ...any) {
	w.kubelet.recorder.Eventf(w.ref(c), eventType, reason, format, args...)
}

// warn records a warning event about the pod.
func (w *worker) warn(reason, format string, args ...any) {
	w.kubelet.recorder.Eventf(w.pod, corev1.EventTypeWarning, reason, format, args...)
}
