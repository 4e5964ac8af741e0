package observe

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
)

// History is what happened since a mark. Each series starts with its value at the mark.
type History struct {
	Start time.Time
	// Ready is each workload's ready pods.
	Ready map[kube.Ref]Series
	// Serving is the ready endpoints of each port of each Service.
	Serving map[ServicePort]Series
	// Scaled is the replicas that each autoscaler wanted.
	Scaled map[kube.Ref]Series
	// Rejected has the pods that a kubelet refused or threw out, by workload.
	Rejected map[kube.Ref][]PodEvent
	// Restarts has each restart of a container, by workload.
	Restarts map[kube.Ref][]PodEvent
	// Failed has the pods that failed by themselves, by workload.
	Failed map[kube.Ref][]PodEvent
	// Ended has the pods that were told to go, in their last state, by workload.
	Ended map[kube.Ref][]PodEvent
	// Finished has each Job as it ended, since one may be deleted at once.
	Finished []JobEvent
	// Reclaims has the volumes that were handed over to be deleted or recycled.
	Reclaims []Reclaim
	// DeletedClaims has the PersistentVolumeClaims that have left the API, in their last state.
	DeletedClaims map[types.UID]*corev1.PersistentVolumeClaim
	// AgentGaps has the times that a node was without its network agent or proxy.
	AgentGaps []kube.AgentGap
	// Events has each Kubernetes event when it first appeared.
	Events []Event

	owners   owners
	passages []passage
	resizes  []resize
}

// Failures counts a task's failed pods and restarts.
func (h *History) Failures(task kube.Ref) int {
	return len(h.Failed[task]) + len(h.Restarts[task])
}

// Backdate moves the first losses, up to a time, to the start. A node's pods count as ready until it is missed.
func (h *History) Backdate(until time.Time) {
	move := func(s Series) Series {
		s = slices.Clone(s)
		for i := 1; i < len(s) && s[i].Value < s[i-1].Value && s[i].At.Before(until); i++ {
			s[i].At = s[0].At
		}
		return s
	}
	for workload, s := range h.Ready {
		h.Ready[workload] = move(s)
	}
	for port, s := range h.Serving {
		h.Serving[port] = move(s)
	}
}

// ServicePort is one port of a Service.
type ServicePort struct {
	Service kube.Ref
	Port    int32
}

// PodEvent is a pod, and when something befell it.
type PodEvent struct {
	At  time.Time
	Pod *corev1.Pod
	// Gone is set in Ended once the pod has left the API.
	Gone bool
	// Container is set in Restarts, to the one that was restarted.
	Container string
}

// JobEvent is a Job, and when it ended.
type JobEvent struct {
	At  time.Time
	Job *Workload
}

// Event is a Kubernetes event and when it was seen.
type Event struct {
	At time.Time
	*corev1.Event
}

// journal is a history in the making. It files pods under their direct
// controller: watches are not ordered with each other, so a pod may be heard
// of before the ReplicaSet that ties it to its Deployment.
type journal struct {
	clock                      func() time.Time
	start                      time.Time
	readiness                  []readinessChange
	serving                    map[ServicePort]Series
	undeclared                 map[ServicePort]bool
	scaled                     map[kube.Ref]Series
	rejected, restarts, failed []PodEvent
	ended                      map[types.UID]PodEvent
	finished                   []JobEvent
	events                     []Event
	passages                   []passage
	resizes                    []resize
	reclaims                   []Reclaim
	boundVolumes               sets.Set[types.UID]
	deletedClaims              map[types.UID]*corev1.PersistentVolumeClaim
}

type readinessChange struct {
	at     time.Time
	holder kube.Ref
	by     int
}

func newJournal(clock func() time.Time) *journal {
	return &journal{
		clock: clock, start: clock(), serving: map[ServicePort]Series{}, undeclared: map[ServicePort]bool{},
		scaled: map[kube.Ref]Series{}, ended: map[types.UID]PodEvent{},
		boundVolumes: sets.New[types.UID](), deletedClaims: map[types.UID]*corev1.PersistentVolumeClaim{},
	}
}

// pod takes in a pod's change. old is nil for a new pod, and pod is its last state if gone.
func (j *journal) pod(old, pod *corev1.Pod, gone bool) {
	now := j.clock()
	was, is := old != nil && kube.IsServing(old), !gone && kube.IsServing(pod)
	moved := old != nil && holderOf(old) != holderOf(pod)
	if was && (!is || moved) {
		j.readiness = append(j.readiness, readinessChange{now, holderOf(old), -1})
	}
	if is && (!was || moved) {
		j.readiness = append(j.readiness, readinessChange{now, holderOf(pod), +1})
	}
	j.notePassage(now, old, pod, gone)
	if gone || pod.DeletionTimestamp != nil {
		e := PodEvent{At: now, Pod: pod, Gone: gone}
		if earlier, ok := j.ended[pod.UID]; ok {
			e.At = earlier.At
		}
		j.ended[pod.UID] = e
	}
	if old == nil {
		return
	}
	if pod.Status.Phase == corev1.PodFailed && old.Status.Phase != corev1.PodFailed {
		if RejectedByKubelet(pod) {
			j.rejected = append(j.rejected, PodEvent{At: now, Pod: pod})
		} else if pod.DeletionTimestamp == nil {
			j.failed = append(j.failed, PodEvent{At: now, Pod: pod})
		}
	}
	for _, c := range kube.ContainerStatuses(pod) {
		if c.RestartCount > kube.ContainerStatusOf(old, c.Name).RestartCount {
			j.restarts = append(j.restarts, PodEvent{At: now, Pod: pod, Container: c.Name})
		}
	}
}

// RejectedByKubelet reports whether a kubelet refused pod at admission or evicted it.
func RejectedByKubelet(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed &&
		(pod.Status.Reason == "Evicted" || pod.Status.Reason != "" && len(pod.Status.ContainerStatuses) == 0)
}

// Restarts returns the restart count of pod's most restarted container.
func Restarts(pod *corev1.Pod) int {
	most := 0
	for _, c := range kube.ContainerStatuses(pod) {
		most = max(most, int(c.RestartCount))
	}
	return most
}

func (j *journal) history(o owners) *History {
	byWorkload := func(events []PodEvent) map[kube.Ref][]PodEvent {
		grouped := map[kube.Ref][]PodEvent{}
		for _, e := range events {
			grouped[o.workloadOf(e.Pod)] = append(grouped[o.workloadOf(e.Pod)], e)
		}
		return grouped
	}
	h := &History{
		Start: j.start, Ready: map[kube.Ref]Series{}, Serving: maps.Clone(j.serving), Scaled: maps.Clone(j.scaled),
		Rejected: byWorkload(j.rejected), Restarts: byWorkload(j.restarts), Failed: byWorkload(j.failed),
		Ended:  byWorkload(slices.SortedFunc(maps.Values(j.ended), func(a, b PodEvent) int { return a.At.Compare(b.At) })),
		Events: slices.Clip(j.events), Finished: slices.Clip(j.finished),
		Reclaims: slices.Clip(j.reclaims), DeletedClaims: maps.Clone(j.deletedClaims),
		owners: maps.Clone(o), passages: slices.Clip(j.passages), resizes: slices.Clip(j.resizes),
	}
	for _, c := range j.readiness {
		workload := o.resolve(c.holder)
		series := h.Ready[workload]
		if series == nil {
			series = Series{{At: j.start}}
		}
		if c.at.IsZero() { // it was ready at the mark
			series[0].Value += c.by
		} else {
			series = series.with(c.at, series.Last()+c.by)
		}
		h.Ready[workload] = series
	}
	return h
}
