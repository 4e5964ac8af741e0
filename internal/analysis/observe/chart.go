package observe

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

const (
	// maxLanes is how many pods a chart draws at most.
	maxLanes = 5000
	// fewLanes is the number up to which a workload's lanes are filled with pods that did not change.
	fewLanes = 10
)

// podTransition is a pod's move to another stage or node.
type podTransition struct {
	at         time.Time
	uid        types.UID
	name, node string
	controller kube.Ref
	span       report.Span
}

// resize is a workload's new number of desired pods.
type resize struct {
	workload kube.Ref
	Point
}

func (j *journal) notePodTransition(at time.Time, old, pod *corev1.Pod, gone bool) {
	span := spanOf(pod)
	if gone {
		span = report.Span{Stage: report.Gone}
	}
	if old == nil || span != spanOf(old) {
		transition := podTransition{at, pod.UID, pod.Name, pod.Spec.NodeName, controllerOrSelf(pod), span}
		j.podTransitions = append(j.podTransitions, transition)
	}
}

func (j *journal) noteResize(old, object metav1.Object, gone bool) {
	now := workloadFrom(object)
	if now == nil {
		return
	}
	if gone {
		now.Desired = 0
	}
	if was := workloadFrom(old); was == nil || was.Desired != now.Desired {
		j.resizes = append(j.resizes, resize{now.Object, Point{j.clock(), now.Desired}})
	}
}

func spanOf(pod *corev1.Pod) report.Span {
	switch {
	case pod.DeletionTimestamp != nil:
		return report.Span{Stage: report.Terminating}
	case pod.Status.Phase == corev1.PodSucceeded:
		return report.Span{Stage: report.Succeeded}
	case pod.Status.Phase == corev1.PodFailed:
		return report.Span{Stage: report.Failing, Reason: cmp.Or(pod.Status.Reason, string(corev1.PodFailed))}
	case pod.Spec.NodeName == "":
		return report.Span{Stage: report.Unplaced}
	case kube.IsServing(pod):
		return report.Span{Stage: report.Ready}
	}
	for _, c := range kube.ContainerStatuses(pod) {
		if waiting := c.State.Waiting; waiting != nil && !kube.IsStarting(waiting.Reason) {
			return report.Span{Stage: report.Failing, Reason: waiting.Reason}
		} else if end := c.State.Terminated; end != nil && end.ExitCode != 0 {
			return report.Span{Stage: report.Failing, Reason: end.Reason}
		}
	}
	if pod.Status.Phase == corev1.PodPending {
		return report.Span{Stage: report.Starting}
	}
	return report.Span{Stage: report.Unready}
}

// Chart draws some workloads, from the state at the history's start.
func (h *History) Chart(before *State, workloads []report.Workload) (chart report.Chart) {
	desired := map[kube.Ref]Series{}
	for _, w := range workloads {
		first := Point{At: h.Start}
		if old := before.Workload(w.Object); old != nil {
			first.Value = old.Desired
		}
		desired[w.Object] = Series{first}
	}
	for _, r := range h.resizes {
		if series, ok := desired[r.workload]; ok {
			desired[r.workload] = series.with(r.At, r.Value)
		}
	}
	lanes, more := h.lanes(before, desired)
	for _, w := range workloads {
		// A Job is not meant to stay ready, and a bare pod's lane says all that a curve would.
		if !w.Object.Is(kube.KindJob, kube.KindPod) {
			chart.Curves = append(chart.Curves, report.Curve{
				Object:  w.Object,
				Ready:   h.steps(h.Ready[w.Object]),
				Desired: h.steps(desired[w.Object]),
			})
		}
		chart.Lanes = append(chart.Lanes, lanes[w.Object]...)
	}
	chart.MoreLanes = more
	return chart
}

// lanes returns the lanes of the wanted workloads, and the number of pods that were left out.
func (h *History) lanes(before *State, wanted map[kube.Ref]Series) (lanes map[kube.Ref][]report.Lane, more int) {
	lanes = map[kube.Ref][]report.Lane{}
	// places has the index of each pod's lane among its workload's, or -1 if it is left out.
	places := map[types.UID]int{}
	drawn := 0
	open := func(workload kube.Ref, uid types.UID, name string) {
		if drawn == maxLanes {
			places[uid] = -1
			return
		}
		lane := report.Lane{Pod: name, Workload: workload}
		if pod := Find(before.Pods, workload.Namespace, name); pod != nil && pod.UID == uid {
			lane.Node = pod.Spec.NodeName
			lane.Spans = []report.Span{spanOf(pod)}
		}
		places[uid] = len(lanes[workload])
		lanes[workload] = append(lanes[workload], lane)
		drawn++
	}
	workloads := map[types.UID]kube.Ref{} // a pod may be orphaned on the way
	for _, p := range h.podTransitions {
		workload := cmp.Or(workloads[p.uid], h.owners.resolve(p.controller))
		if wanted[workload] == nil {
			continue
		}
		if _, known := places[p.uid]; !known {
			open(workload, p.uid, p.name)
			workloads[p.uid] = workload
			if places[p.uid] < 0 {
				more++
			}
		}
		if i := places[p.uid]; i >= 0 {
			lane := &lanes[workload][i]
			p.span.From = h.seconds(p.at)
			lane.Node = cmp.Or(p.node, lane.Node)
			lane.Spans = append(lane.Spans, p.span)
		}
	}
	for _, pod := range before.Pods {
		workload := before.WorkloadOf(pod)
		if _, known := places[pod.UID]; !known && wanted[workload] != nil && len(lanes[workload]) < fewLanes {
			open(workload, pod.UID, pod.Name)
		}
	}
	for _, all := range lanes {
		slices.SortStableFunc(all, func(a, b report.Lane) int { return cmp.Compare(a.Spans[0].From, b.Spans[0].From) })
	}
	return lanes, more
}

func (h *History) seconds(t time.Time) float64 {
	return float64(max(0, t.Sub(h.Start)).Round(10*time.Millisecond).Milliseconds()) / 1000
}

// steps returns a series as a chart draws it, without the values that did not last.
func (h *History) steps(s Series) []report.Step {
	steps := []report.Step{{}}
	for i, p := range s {
		lasted := i == len(s)-1 || s[i+1].At.Sub(p.At) >= shortestDip
		switch {
		case i == 0:
			steps[0].Pods = p.Value
		case lasted && p.Value != steps[len(steps)-1].Pods:
			steps = append(steps, report.Step{From: h.seconds(p.At), Pods: p.Value})
		}
	}
	return steps
}
