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
)

// How long a pod waits for its next sync when nothing prompts one. Each is
// stretched by up to syncJitter.
const (
	resyncPeriod = time.Minute
	retryPeriod  = 10 * time.Second
	syncJitter   = 0.5
)

// relistDelay is how long the kubelet's one-second poll of the runtime takes,
// on average, to notice that something started or exited.
const relistDelay = 400 * time.Millisecond

// worker takes one pod through its life. Its goroutine owns every field below inbox.
type worker struct {
	kubelet    *kubelet
	initialPod *corev1.Pod                // the pod as it arrived
	consoles   atomic.Pointer[[]*console] // of each container's last two runs
	wake       signal
	stopped    chan struct{}               // closed when the containers have stopped for good
	activity   atomic.Pointer[PodActivity] // nil unless the pod holds resources on the node

	inbox struct {
		sync.Mutex
		pod     *corev1.Pod
		removed types.UID
		order   *stopRequest
		tasks   []func()
	}

	pod        *corev1.Pod
	gone       bool // pod is no longer in the API
	containers []*container
	startTime  time.Time
	probeEpoch time.Time // probes tick from here
	nextSync   time.Time
	// routine is the time of a sync for which there is no reason but that time has passed.
	nextResync time.Time
	mounts     mounts
	ips        []string // set while there is a sandbox
	sandbox    *sandbox
	// unprepared, if set, reports whether a copied pod is still stuck before its sandbox.
	stuckBeforeStart func() bool
	// agreed is the last status that the API was known to hold, in its own words, at agreedAt.
	syncedStatus  corev1.PodStatus
	syncedVersion string
	stopping      *stopping
	// restartingAll is set while a restart rule takes every container down.
	restartingAll bool
	resizePending string // why the spec's resources are not allocated
}

func newWorker(k *kubelet, pod *corev1.Pod) *worker {
	w := &worker{kubelet: k, initialPod: pod, wake: newSignal(), stopped: make(chan struct{}), pod: pod, startTime: time.Now()}
	for spec, kind := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		w.containers = append(w.containers, newContainer(spec, kind))
	}
	return w
}

func (w *worker) post(write func()) {
	w.inbox.Lock()
	defer w.inbox.Unlock()
	write()
	w.wake.raise()
}

func (w *worker) update(pod *corev1.Pod)     { w.post(func() { w.inbox.pod = pod }) }
func (w *worker) remove(uid types.UID)       { w.post(func() { w.inbox.removed = uid }) }
func (w *worker) requestStop(o *stopRequest) { w.post(func() { w.inbox.order = o }) }

// later has the worker's own goroutine do something.
func (w *worker) enqueue(task func()) { w.post(func() { w.inbox.tasks = append(w.inbox.tasks, task) }) }

// readInbox takes in what happened in the API, and returns any order to stop.
func (w *worker) readInbox() *stopRequest {
	w.inbox.Lock()
	pod, removed, order, tasks := w.inbox.pod, w.inbox.removed, w.inbox.order, w.inbox.tasks
	w.inbox.tasks = nil
	w.inbox.Unlock()
	if pod != nil {
		w.observePod(pod)
	}
	w.gone = removed == w.pod.UID
	for _, task := range tasks {
		task()
	}
	return order
}

// see keeps pod unless it is older than the answer to the worker's own last write.
func (w *worker) observePod(pod *corev1.Pod) {
	if order, err := resourceversion.CompareResourceVersion(pod.ResourceVersion, w.pod.ResourceVersion); err == nil && order <= 0 {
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
		if !reported && !slices.ContainsFunc(w.containers, func(c *container) bool { return c.spec.Name == spec.Name }) {
			w.containers = append(w.containers, newContainer(spec, kind))
			w.syncBy(time.Now())
		}
	}
}

func (w *worker) syncBy(t time.Time) { w.nextSync = earliest(w.nextSync, t) }

func (w *worker) run(ctx context.Context) {
	w.syncBy(time.Now())
	for {
		if !w.kubelet.waitUntilRunning(ctx) {
			return
		}
		w.considerStopping(w.readInbox())
		w.pollRuntime()
		if isMirror(w.pod) && w.stopping == nil && (w.gone || w.pod.DeletionTimestamp != nil) {
			w.replaceMirror(ctx)
		}
		if w.stopping != nil && w.stopContainers() {
			break
		}
		if w.stopping == nil && due(w.nextSync) {
			w.nextSync = time.Time{}
			next := w.sync(ctx)
			w.syncBy(next)
		} else {
			w.syncStatus(ctx)
		}
		w.storeActivity()
		skipsResync := w.canSkipResync()
		if skipsResync {
			w.nextSync = time.Time{}
		}
		if !w.wake.wait(ctx, w.nextWake()) {
			return
		}
		if skipsResync { // it is somewhere in its period
			w.nextResync = time.Now().Add(rand.N(resyncPeriod))
			w.nextSync = w.nextResync
		}
	}
	w.finish(ctx)
	w.awaitDeletion(ctx)
}

// mayRest reports whether routine syncs would find nothing to do, so that until something wakes it the pod costs nothing.
func (w *worker) canSkipResync() bool {
	for _, v := range w.mounts.contents {
		if v.projected {
			return false
		}
	}
	return w.stopping == nil && w.nextSync.Equal(w.nextResync) && w.syncedVersion == w.pod.ResourceVersion && w.resizePending == "" && !w.restartingAll &&
		!slices.ContainsFunc(w.containers, func(c *container) bool { return !c.ready() || c.failure != nil }) && w.networkError() == nil
}

// pollRuntime notices exits and runs the probes that are due.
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
		}
	}
}

func (w *worker) nextWake() time.Time {
	var next time.Time
	if w.stopping == nil {
		next = earliest(w.nextSync, w.activeDeadline())
	}
	for _, c := range w.containers {
		if c.running() {
			next = earliest(next, c.run.exitNoticedAt(), c.run.nextProbe(nil))
		}
	}
	return next
}

// share lets other goroutines see the pod's activity.
func (w *worker) storeActivity() {
	a := &PodActivity{Pod: w.pod, Next: w.activeDeadline(), emptyDirs: w.emptyDirs()}
	if w.resizePending != "" {
		a.Pod = w.activity.Load().Pod // the node holds what it last granted
	}
	for _, c := range w.containers {
		switch {
		case c.running():
			a.Running = append(a.Running, c.usage())
			a.Next = earliest(a.Next, c.run.exitNoticedAt(), c.run.nextProbe((*prober).mayChange))
		case c.failure == nil && c.run != nil && c.shouldRun(w.pod), c.inCrashLoop():
			a.Next = earliest(a.Next, w.nextSync)
		}
	}
	w.activity.Store(a)
	w.kubelet.usageChanged.Store(true)
}

func jitteredAfter(d time.Duration) time.Time { return time.Now().Add(wait.Jitter(d, syncJitter)) }

func (w *worker) ref(c *container) *corev1.ObjectReference {
	ref, _ := kubecontainer.GenerateContainerRef(w.pod, c.spec) // fails only for a container of another pod
	return ref
}

func (w *worker) event(c *container, eventType, reason, format string, args ...any) {
	w.kubelet.recorder.Eventf(w.ref(c), eventType, reason, format, args...)
}
