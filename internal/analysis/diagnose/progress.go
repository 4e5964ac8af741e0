package diagnose

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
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
	// Thorough also waits for what takes its time and is not in trouble yet: new
	// Jobs, a CronJob's next run, a scale-down, and the next crash of a pod that has had one.
	Thorough bool
	// live is set for a real cluster, which is judged again and again, and where waiting to be surer does harm.
	live bool
}

// Progress tells slow from stuck. It is updated as cluster time passes.
type Progress struct {
	patience Patience
	before   *observe.State
	tracks   map[kube.Ref]*track
	now      time.Time
	busyAt   time.Time
	// pending has what was still going at the last update.
	pending []kube.Ref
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
	p := &Progress{patience: patience, before: before, tracks: map[kube.Ref]*track{}, now: before.At, busyAt: before.At}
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
	p.now, p.pending, p.waiting = s.At, nil, len(s.HPAs) > 0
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
	case loops && (still >= time.Minute || p.patience.live): // a rollout may go on between crashes
		t.fate = looping
	case p.patience.live && !w.Task && !w.Object.Is(kube.KindPod) && w.Ready < w.Available && still < Linger: // its status lags
		t.fate = moving
	case w.RolledOut && foreseen.IsZero() && !loops:
		t.fate = settled
	case p.patience.live && gaveUp(w, p.before.At):
		t.fate = stalled
	case still >= p.patience.Stall, still >= Linger && isHopeless(explainWorkload(s, w)), unplaced(w) >= floodSize:
		t.fate = stalled
	default:
		t.fate = moving
	}
	if rejected := h.Rejected[w.Object]; t.storm == nil && !w.Task && !w.RolledOut && (isStorm(rejected, s, t.fate == stalled) || p.patience.live && len(rejected) >= liveStormSize) {
		t.storm = rejected
	}
	if t.storm != nil {
		t.fate = storming
	}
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
		for _, c := range kube.ContainerStatuses(pod) {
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

// Quiet returns how long nothing has been going on.
func (p *Progress) Quiet() time.Duration { return p.now.Sub(p.busyAt) }

// Stir says that something was done just now, whose effects may be yet to show.
func (p *Progress) Stir() { p.busyAt = p.now }

// Stuck reports whether a workload that had reason to go on has not.
func (p *Progress) Stuck() bool {
	for _, t := range p.tracks {
		if t.fate > moving && t.advanced.After(p.before.At) && !t.last.Task {
			return true
		}
	}
	return false
}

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

func (p *Progress) unsettled(workload kube.Ref) bool {
	t := p.tracks[workload]
	return t != nil && t.fate != settled
}

// everSeen returns every workload that was there at some time, in order.
func (p *Progress) everSeen() []*observe.Workload {
	var all []*observe.Workload
	for _, object := range slices.SortedFunc(maps.Keys(p.tracks), kube.Ref.Compare) {
		all = append(all, p.tracks[object].last)
	}
	return all
}
