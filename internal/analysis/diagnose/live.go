package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

const (
	// liveStormSize is less than a twin waits for, since these pods are real.
	liveStormSize = 20
	// liveDeletion is how long real finalizers get. They call clouds.
	liveDeletion = 5 * time.Minute
	// farOff stands for no limit.
	farOff = 100 * 365 * 24 * time.Hour
)

// Live judges a change in a real cluster while it unfolds. Nothing there can be foreseen,
// and nothing is excused. Other things go on too, so it tells what traces to the change.
type Live struct {
	c     Case
	reach sets.Set[kube.Ref]
	// restarts counts those within reach, and restarted is set if that has just grown.
	restarts  int
	restarted bool
}

// NewLive follows a cluster from before. doomed has the objects that the change deletes or takes along.
func NewLive(before *observe.State, doomed []observe.Item) *Live {
	never := before.At.Add(farOff)
	return &Live{c: Case{
		Before: before, ItemsBefore: doomed,
		Progress: NewProgress(before, Patience{Stall: DefaultDeadline, LookAhead: never, Limit: never, live: true}),
	}}
}

// Update takes in the present. remaining has those of the doomed objects that are still there.
func (l *Live) Update(record change.Record, s *observe.State, h *observe.History, remaining []observe.Item) {
	l.c.Change, l.c.After, l.c.History, l.c.ItemsAfter = record, s, h, remaining
	l.c.Progress.Update(s, h, hopes(s, h))
	l.reach = l.c.reach().Union(l.reach)
	restarts := 0
	for workload := range l.reach {
		if old := l.c.Before.Workload(workload); old == nil || !crashing(l.c.Before.At, old) {
			restarts += len(h.Restarts[workload])
		}
	}
	l.restarts, l.restarted = restarts, restarts > l.restarts
}

// hopes returns the pods that may change at any moment: those of tasks that are at work, and those that a node is coming for.
func hopes(s *observe.State, h *observe.History) map[types.UID]time.Time {
	next, soon := map[types.UID]time.Time{}, s.At.Add(time.Second)
	for _, e := range h.Events {
		about := e.InvolvedObject
		if pod := observe.Find(s.Pods, about.Namespace, about.Name); (e.Reason == "TriggeredScaleUp" || e.Reason == "Nominated") && pod != nil && pod.Spec.NodeName == "" {
			next[pod.UID] = soon
		}
	}
	for _, w := range s.Workloads {
		for _, pod := range w.Pods {
			if w.Task && kube.IsServing(pod) {
				next[pod.UID] = soon
			}
		}
	}
	return next
}

// Findings returns what has happened so far: what traces to the change, and the rest.
func (l *Live) Findings() (traced, others []report.Finding) {
	j := &judge{Case: &l.c}
	j.effects()
	if l.c.After.At.Sub(l.c.Before.At) >= liveDeletion {
		j.stuckDeletions()
	}
	Sort(j.Findings)
	for _, f := range j.Findings {
		// The only deletions that are followed are those of the change.
		if l.reach.Has(f.Object) || f.Code == report.DeletionStuck || l.c.blames(f.Object, j.causes[keyOf(f)]) {
			traced = append(traced, f)
		} else {
			others = append(others, f)
		}
	}
	return traced, others
}

// Going returns what the change has set going, and has yet to come to rest.
func (l *Live) Going() []string {
	going := slices.DeleteFunc(slices.Clone(l.c.Progress.pending), func(o kube.Ref) bool { return !l.reach.Has(o) && !o.Is(kube.KindNode) })
	for _, hpa := range l.c.After.HPAs {
		_, broken := brokenAutoscaler(l.c.After, hpa)
		if l.reach.Has(hpaRef(hpa)) && !broken && (hpaFault(hpa).Reason != "" || len(hpa.Status.Conditions) == 0) {
			going = append(going, hpaRef(hpa))
		}
	}
	for _, item := range l.c.ItemsAfter {
		if item.GetDeletionTimestamp() != nil && (l.c.After.At.Sub(l.c.Before.At) < liveDeletion || !overdue(l.c.After, item)) {
			going = append(going, item.Ref)
		}
	}
	var states []string
	for _, o := range going {
		states = append(states, l.describe(o))
	}
	if l.restarted {
		states = append(states, "a container has been restarted")
	}
	slices.Sort(states)
	return slices.Compact(states)
}

func (l *Live) describe(o kube.Ref) string {
	if w := l.c.After.Workload(o); w != nil && !w.Task {
		return fmt.Sprintf("%s has %d of %d updated and %d ready", o, min(w.Updated, w.Desired), w.Desired, w.Ready)
	}
	return o.String()
}

// Unrecovered returns what is within the change's reach, and is worse off than before it.
func (l *Live) Unrecovered() []string {
	var worse []string
	for o := range l.reach {
		old, w := l.c.Before.Workload(o), l.c.After.Workload(o)
		if old == nil || w == nil || old.Task || crashing(l.c.Before.At, old) {
			continue
		}
		if w.Ready < min(old.Ready, w.Desired) || old.RolledOut && !w.RolledOut || w.Desired == 0 && old.Desired > 0 {
			worse = append(worse, l.describe(o))
		}
	}
	for port, series := range l.c.History.Serving {
		service := observe.Find(l.c.Before.Services, port.Service.Namespace, port.Service.Name)
		if service != nil && l.reach.Has(port.Service) && series[0].Value > 0 && series.Last() == 0 &&
			slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port.Port }) {
			worse = append(worse, port.Service.String()+" has no ready endpoint")
		}
	}
	if l.restarted {
		worse = append(worse, "a container has been restarted")
	}
	slices.Sort(worse)
	return slices.Compact(worse)
}

// JobsRun returns the Jobs that the change made or set going, and whose containers have run.
func (l *Live) JobsRun() []kube.Ref {
	var jobs []kube.Ref
	for _, w := range l.c.Progress.everSeen() {
		old := l.c.Before.Workload(w.Object)
		if !w.Object.Is(kube.KindJob) || !l.c.Change.Wrote(w.Object) && (old != nil || !l.c.Change.Wrote(w.Controller)) {
			continue
		}
		if ran := hasRun(w) || l.c.History.Failures(w.Object) > 0; ran && (old == nil || old.Source.GetUID() != w.Source.GetUID() || !hasRun(old)) {
			jobs = append(jobs, w.Object)
		}
	}
	return jobs
}

func hasRun(job *observe.Workload) bool {
	return job.Available > 0 || slices.ContainsFunc(job.Pods, func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(kube.ContainerStatuses(pod), func(c corev1.ContainerStatus) bool { return c.ContainerID != "" })
	})
}

// Outcome returns all that has been seen, with up to so many moments from the namespaces within reach.
func (l *Live) Outcome(moments int) report.Outcome {
	namespaces := sets.New[string]()
	for o := range l.reach {
		namespaces.Insert(o.Namespace)
	}
	near := *l.c.History
	near.Events = slices.DeleteFunc(slices.Clone(near.Events), func(e observe.Event) bool { return !namespaces.Has(e.InvolvedObject.Namespace) })
	near.Ready = maps.Clone(near.Ready)
	maps.DeleteFunc(near.Ready, func(o kube.Ref, _ observe.Series) bool { return !l.reach.Has(o) })
	outcome := report.Outcome{
		Watched: report.Duration(l.c.After.At.Sub(l.c.Before.At)), Changes: l.c.Change.Changes(), Timeline: near.Timeline(moments),
		Workloads: slices.DeleteFunc(l.c.Workloads(), func(w report.Workload) bool { return !l.reach.Has(w.Object) }),
	}
	outcome.Chart = near.Chart(l.c.Before, outcome.Workloads)
	outcome.Findings, outcome.Unrelated = l.Findings()
	return outcome
}
