package diagnose

import (
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/observe"
	"github.com/kubedry/kubedry/internal/report"
)

// fate is where a workload is heading.
type fate int

const (
	settled fate = iota
	moving
	stalled
	storming // its pods are turned away and replaced without end
	looping  // its containers, or a Job's pods, fail again and again
)

const (
	// A storm is this many rejections, and enough per node that the scheduler
	// has had its chance to find one that takes the pod.
	stormSize, stormPerNode = 40, 5
	// A controller that backs off makes a slow storm: a few, over a long time.
	slowStormSize, slowStormSpan = 3, 10 * time.Minute

	// A Deployment's default progress deadline, and what stands in for it elsewhere.
	defaultDeadline, longestStart = 10 * time.Minute, 30 * time.Minute

	loopRestarts = 3
	// jobFailures is one more than a Job retries by default.
	jobFailures = 7
	// floodSize is how many unschedulable pods are stuck without further waiting.
	floodSize = 500
)

// Linger is longer than the slowest loop that retries by itself: a kubelet's
// mounts. What has a known fault and has not moved for so long will not.
const Linger = 150 * time.Second

// Patience is how long Progress gives things to happen.
type Patience struct {
	// Stall is how long a workload may stand still before it is stuck, whatever the reason.
	Stall time.Duration
	// LookAhead is until when a pod that is running well is still watched for a foreseen end.
	LookAhead time.Time
	// Limit is the latest that anything is waited for.
	Limit time.Time
	// ForJobs says whether to wait, past LookAhead, for new Jobs that are running.
	ForJobs bool
}

// Progress tells slow from stuck. It is updated as cluster time passes.
type Progress struct {
	patience Patience
	before   *observe.State
	tracks   map[report.Object]*track
	now      time.Time
	busyAt   time.Time
	// pending has what was still going at the last update.
	pending []report.Object
	waiting bool
}

type track struct {
	// last is the workload as it was last seen, since a finished Job may be deleted.
	last *observe.Workload
	fate fate
	// stages has every stage seen. Only a new one is progress, so flapping is not.
	stages sets.Set[stage]
	// advanced is when it last made progress, and hoped when it last had reason
	// to: a change was foreseen. Both are zero if it was stuck from the start.
	advanced, hoped time.Time
	// storm has the rejections up to the moment that they were seen as a storm.
	storm []observe.PodEvent
}

type stage struct {
	generation                                             int64
	desired, ready, updated, available, placed, containers int
}

// NewProgress follows a cluster from before.
func NewProgress(before *observe.State, patience Patience) *Progress {
	p := &Progress{patience: patience, before: before, tracks: map[report.Object]*track{}, now: before.At, busyAt: before.At}
	for _, w := range before.Workloads {
		t := &track{last: w, stages: sets.New(stageOf(w))}
		if w.RolledOut || explainWorkload(before, w).transient {
			t.advanced, t.hoped = before.At, before.At
		}
		p.tracks[w.Object] = t
	}
	return p
}

// Update takes in the present. next says when each pod will change by itself,
// where that is known: it is how a slow start is told from a hung one.
func (p *Progress) Update(s *observe.State, h *observe.History, next map[types.UID]time.Time) {
	p.now, p.pending, p.waiting = s.At, nil, len(s.Autoscalers) > 0
	busy := false
	for _, e := range h.Finished { // one that deletes itself may be gone between two updates
		if s.Workload(e.Job.Object) == nil {
			p.tracks[e.Job.Object] = &track{last: e.Job, stages: sets.New[stage]()}
		}
	}
	for _, w := range s.Workloads {
		t := p.tracks[w.Object]
		if t == nil {
			t = &track{stages: sets.New[stage]()}
			p.tracks[w.Object] = t
		}
		foreseen := p.foresee(s, w, next)
		p.follow(t, w, s, h, foreseen)
		p.waiting = p.waiting || t.fate == stalled && t.hoped.IsZero()
		if t.fate == moving && !p.isBackground(s, w) {
			p.pending = append(p.pending, w.Object)
			busy = busy || !foreseen.After(p.patience.Limit)
		}
	}
	others := p.otherWork(s, h, next)
	if p.pending = append(p.pending, others...); busy || len(others) > 0 {
		p.busyAt = s.At
	}
}

func (p *Progress) follow(t *track, w *observe.Workload, s *observe.State, h *observe.History, foreseen time.Time) {
	t.last = w
	now := stageOf(w)
	advanced := !t.stages.Has(now)
	t.stages.Insert(now)
	loops := p.loops(w, h)
	if advanced || !loops && w.RolledOut {
		t.advanced = s.At
	}
	if t.advanced.Equal(s.At) || !loops && !foreseen.IsZero() && !outOfTime(w, s.At.Sub(t.advanced)) {
		t.hoped = s.At
	}
	switch still := s.At.Sub(t.hoped); {
	case loops && still >= time.Minute: // a rollout may go on between crashes
		t.fate = looping
	case w.RolledOut && foreseen.IsZero() && !loops:
		t.fate = settled
	case still >= p.patience.Stall, still >= Linger && isHopeless(explainWorkload(s, w)), unplaced(w) >= floodSize:
		t.fate = stalled
	default:
		t.fate = moving
	}
	if rejected := h.Rejected[w.Object]; t.storm == nil && !w.Task && !w.RolledOut && isStorm(rejected, s, t.fate == stalled) {
		t.storm = rejected
	}
	if t.storm != nil {
		t.fate = storming
	}
}

// outOfTime reports whether w has waited for a pod to start for so long that it
// is stuck even if the pod is coming: past a Deployment's own deadline, if that
// is generous. A task, and a pod that is stopping, take as long as they take.
func outOfTime(w *observe.Workload, waited time.Duration) bool {
	if w.Task || w.Ready >= w.Desired && w.Updated >= w.Desired && len(w.Pods) == w.Ready ||
		slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
		return false
	}
	limit := longestStart
	if d, ok := w.Source.(*appsv1.Deployment); ok {
		limit = max(defaultDeadline, min(time.Duration(ptr.Deref(d.Spec.ProgressDeadlineSeconds, 0))*time.Second, 2*longestStart))
	}
	return waited >= limit+time.Duration(w.MinReadySeconds)*time.Second
}

// isHopeless spares what is retried with a longer back-off than Linger.
func isHopeless(why cause) bool {
	return !why.transient && why.reason != "FailedCreate" && why.reason != "FailedAttachVolume"
}

func isStorm(rejected []observe.PodEvent, s *observe.State, stuck bool) bool {
	n := len(rejected)
	if n < slowStormSize {
		return false
	}
	// After an eviction a node takes no pods for five minutes, and then the same again.
	last := rejected[n-1]
	goesOn := s.At.Sub(last.At) < Linger || last.Pod.Status.Reason == "Evicted"
	return n >= max(stormSize, stormPerNode*len(s.Nodes)) || goesOn && (stuck || last.At.Sub(rejected[0].At) >= slowStormSpan)
}

func (p *Progress) loops(w *observe.Workload, h *observe.History) bool {
	if w.Task {
		return !w.RolledOut && w.Available == 0 && len(h.Failed[w.Object])+len(h.Restarts[w.Object]) >= jobFailures
	}
	old := p.before.Workload(w.Object)
	return mostRestarts(w, h) >= loopRestarts || old != nil && crashing(p.before.At, old) && crashing(p.now, w) && !changed(old, w)
}

// mostRestarts returns how often the worst of w's present pods was restarted during h.
func mostRestarts(w *observe.Workload, h *observe.History) int {
	counts, most := map[types.UID]int{}, 0
	for _, e := range h.Restarts[w.Object] {
		counts[e.Pod.UID]++
	}
	for _, pod := range w.Pods {
		most = max(most, counts[pod.UID])
	}
	return most
}

// crashing reports whether a container of w has been restarted often, and lately.
func crashing(now time.Time, w *observe.Workload) bool {
	const backOffReset = 10 * time.Minute
	return slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool {
		return !podutil.IsPodTerminal(pod) && slices.ContainsFunc(containerStatuses(pod), func(c corev1.ContainerStatus) bool {
			end := lastEnd(c)
			return c.RestartCount >= loopRestarts && end != nil && now.Sub(end.FinishedAt.Time) < backOffReset
		})
	})
}

// changed reports whether w has a new template or a new count. old is nil if it is new.
func changed(old, w *observe.Workload) bool {
	return old == nil || old.Desired != w.Desired || newTemplate(old, w)
}

func newTemplate(old, w *observe.Workload) bool {
	return old == nil || old.Source.GetUID() != w.Source.GetUID() || old.Held != "" && w.Held == "" ||
		!equality.Semantic.DeepEqual(old.Template, w.Template)
}

func stageOf(w *observe.Workload) stage {
	s := stage{generation: w.Source.GetGeneration(), desired: w.Desired, ready: w.Ready, available: w.Available}
	s.updated = w.Updated - unplaced(w) // making more pods that have nowhere to go is no progress
	for _, pod := range w.Pods {
		if pod.Spec.NodeName == "" || podutil.IsPodTerminal(pod) {
			continue
		}
		s.placed++
		for _, c := range containerStatuses(pod) {
			if c.ContainerID != "" {
				s.containers++
			}
		}
	}
	s.updated = max(0, s.updated)
	return s
}

func unplaced(w *observe.Workload) int {
	n := 0
	for _, pod := range w.Pods {
		if _, c := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionFalse {
			n++
		}
	}
	return n
}

// foresee returns the soonest time at which a pod of w is known to change, or zero.
func (p *Progress) foresee(s *observe.State, w *observe.Workload, next map[types.UID]time.Time) time.Time {
	var times []time.Time
	awaited := w.Task && p.patience.ForJobs && p.before.Workload(w.Object) == nil
	for _, pod := range w.Pods {
		// One that has been restarted is watched until it is known to loop.
		if t := next[pod.UID]; !t.IsZero() && (!observe.Serving(pod) || awaited || observe.Restarts(pod) > 0 && p.patience.ForJobs || !t.After(p.patience.LookAhead)) {
			times = append(times, t)
		}
		if pod.DeletionTimestamp != nil || podutil.IsPodTerminal(pod) {
			continue
		}
		if ready := podutil.GetPodReadyCondition(pod.Status); observe.Serving(pod) {
			if t := ready.LastTransitionTime.Add(time.Duration(w.MinReadySeconds) * time.Second); t.After(s.At) {
				times = append(times, t)
			}
		}
		if wait, doomed := timeLeft(s, pod); doomed {
			times = append(times, s.At.Add(wait))
		}
	}
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// timeLeft says whether a controller is going to remove pod from its node, and
// at most how long that will take: the node is gone, or has a NoExecute taint
// that the pod bears only for a while.
func timeLeft(s *observe.State, pod *corev1.Pod) (time.Duration, bool) {
	if pod.Spec.NodeName == "" {
		return 0, false
	}
	node := s.Node(pod.Spec.NodeName)
	if node == nil {
		return time.Minute, true
	}
	for _, taint := range node.Spec.Taints {
		i := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, false) })
		if taint.Effect == corev1.TaintEffectNoExecute && i >= 0 && pod.Spec.Tolerations[i].TolerationSeconds != nil {
			return time.Duration(min(*pod.Spec.Tolerations[i].TolerationSeconds, 1<<31)) * time.Second, true
		}
	}
	return 0, false
}

// Quiet returns how long nothing has been going on.
func (p *Progress) Quiet() time.Duration { return p.now.Sub(p.busyAt) }

// Waiting reports whether something is at rest that a slow loop may yet move:
// a kubelet retrying a mount, or an autoscaler gathering metrics.
func (p *Progress) Waiting() bool { return p.waiting }

// Storms returns the pods that were last turned away in each storm.
func (p *Progress) Storms() []*corev1.Pod {
	var pods []*corev1.Pod
	for t := range maps.Values(p.tracks) {
		if t.storm != nil {
			pods = append(pods, t.storm[len(t.storm)-1].Pod)
		}
	}
	return pods
}

func (p *Progress) unsettled(workload report.Object) bool {
	t := p.tracks[workload]
	return t != nil && t.fate != settled
}

// everSeen returns every workload that was there at some time, in order.
func (p *Progress) everSeen() []*observe.Workload {
	var all []*observe.Workload
	for _, object := range slices.SortedFunc(maps.Keys(p.tracks), report.Object.Compare) {
		all = append(all, p.tracks[object].last)
	}
	return all
}
