package diagnose

import (
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// availability judges what was serving before. The widest outage of each kind
// speaks for those beneath it: pod traffic for its agent, DNS for its pods,
// and a workload for the Services in front of it.
func (j *judge) availability() {
	j.lostNodes()
	j.lostControlPlane()
	spokenFor := slices.Concat(j.brokenTraffic(), j.brokenDNS())
	services := j.serviceOutages()
	for _, old := range j.Before.Workloads {
		w := j.After.Workload(old.Object)
		if w == nil || w.Source.GetDeletionTimestamp() != nil || old.Task || old.Object.Is(kube.KindPod) || old.Ready == 0 ||
			j.askedAway(old.Object) || j.goesWithNodes(w) || slices.Contains(spokenFor, old.Object) {
			continue
		}
		dip, down := j.History.Ready[w.Object].Below(1, j.After.At)
		if !down {
			j.capacity(old, w)
			continue
		}
		var inFront []string
		services = slices.DeleteFunc(services, func(s serviceOutage) bool {
			covered := slices.Contains(s.backends, w.Object) && !s.rewired
			if covered {
				inFront = append(inFront, fmt.Sprintf("%s has no ready endpoint %s", s.ref, s.duration()))
			}
			return covered
		})
		// One that was crashing before goes on doing so.
		if !crashing(j.Before.At, old) || changed(old, w) {
			j.outage(old, w, dip, inFront)
		}
	}
	for _, s := range services {
		j.serviceOutage(s)
	}
}

// askedAway reports whether the command deleted a workload or scaled it to zero.
func (j *judge) askedAway(workload kube.Ref) bool {
	w := j.After.Workload(workload)
	return j.Change.AskedToDelete(workload) || w != nil && w.Desired == 0 && !w.Object.Is(kube.KindDaemonSet) && j.countWasChosen(w)
}

// countWasChosen reports whether someone meant w to have as many replicas as it now wants.
func (j *judge) countWasChosen(w *observe.Workload) bool {
	return w.Object.Is(kube.KindDaemonSet) || j.Change.ChoseReplicas(w.Object) ||
		slices.ContainsFunc(j.After.HPAs, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
			return kube.ScaleTarget(hpa) == w.Object && (!j.Change.Wrote(w.Object) || hpaFault(hpa).Reason == "")
		})
}

func howLong(dip observe.Dip) string {
	if dip.Ongoing {
		return "from then on"
	}
	return "for " + report.Duration(max(dip.Total, time.Second)).String()
}

func (j *judge) outage(old, w *observe.Workload, dip observe.Dip, inFront []string) {
	f := report.Finding{
		Code: report.Outage, At: j.since(dip.From), Object: w.Object, Evidence: inFront,
		Summary: fmt.Sprintf("It had %s ready, and has none %s.", textfmt.Count(old.Ready, "pod"), howLong(dip)),
	}
	allowed := old.Desired == 1 || w.Recreates && newTemplate(old, w)
	fate := j.fateOf(w)
	switch {
	case w.Desired == 0:
		j.addCaused(f, selectsNoNode(w))
	case fate == moving && allowed && dip.Ongoing: // the cut-off is a blind spot
	case fate != settled && fate != moving && (dip.Ongoing || fate == looping):
		j.addBecause(f, j.whyOf(w))
	default:
		if allowed {
			f.Severity = report.Warning
		}
		j.addCaused(f, j.whyDipped(old, w, dip))
	}
}

func selectsNoNode(w *observe.Workload) cause {
	selector := "its affinity and tolerations"
	if s := w.Template.Spec.NodeSelector; len(s) > 0 {
		selector = fmt.Sprintf("its nodeSelector (%s), affinity and tolerations", labels.Set(s))
	}
	return cause{
		chain: chainOf(w.Object), message: "no node matches " + selector + ", so it has no pods",
		fix: "Restore spec.template.spec.nodeSelector, or label and untaint the nodes first.",
	}
}

func (j *judge) capacity(old, w *observe.Workload) {
	expected, fate := old.Ready, j.fateOf(w)
	if j.countWasChosen(w) || !j.Change.Wrote(w.Object) {
		expected = min(expected, w.Desired)
	}
	series := j.History.Ready[w.Object]
	dip, dipped := series.Below(expected, j.After.At)
	f := report.Finding{
		Code: report.CapacityLoss, At: j.since(dip.From), Object: w.Object,
		Summary: fmt.Sprintf("It had %s ready, and ends with %d.", textfmt.Count(old.Ready, "pod"), w.Ready),
	}
	switch {
	case !dipped || crashing(j.Before.At, old) && !changed(old, w):
	case w.Desired < expected:
		j.addCaused(f, replicasDropped(old, w))
	case w.Ready < expected && fate != moving:
		j.addBecause(f, j.whyOf(w))
	case w.Ready >= expected && 2*series.Lowest() < expected:
		deep, _ := series.Below((expected+1)/2, j.After.At)
		f.Severity, f.At = report.Warning, j.since(deep.From)
		f.Summary = fmt.Sprintf("Its ready pods dip from %d to %d, are below half %s, and recover.", old.Ready, series.Lowest(), howLong(deep))
		j.addCaused(f, j.whyDipped(old, w, deep))
	}
}

func replicasDropped(old, w *observe.Workload) cause {
	return cause{
		chain:   chainOf(w.Object),
		message: fmt.Sprintf("the command gives no spec.replicas, so the field fell from %d to its default of 1", old.Desired),
		fix: fmt.Sprintf("Keep replicas: %d in the manifest. To hand the count to an autoscaler, first run kubectl apply set-last-applied with the new manifest, "+
			"so that apply does not remove the field.", old.Desired),
	}
}

// whyDipped explains a dip that passed, from the pod whose going began it.
func (j *judge) whyDipped(old, w *observe.Workload, dip observe.Dip) cause {
	if why, ok := j.diedWithNode(old); ok {
		return why
	}
	self := chainOf(w.Object)
	switch {
	case old.Source.GetUID() != w.Source.GetUID():
		return cause{chain: self, message: "it was deleted and created again, and its pods with it",
			fix: "Update it in place. If a field cannot change, bring up a second one under a new name before deleting this one."}
	case newTemplate(old, w) && w.Recreates:
		return cause{chain: self, message: "its Recreate strategy stops every pod before it starts a new one",
			fix: "Set strategy.type to RollingUpdate, if two versions can run side by side."}
	case newTemplate(old, w) && old.Desired == 1:
		return cause{chain: self, message: "its only pod is stopped before the new one is ready", fix: "Run two replicas or more, or roll with maxSurge: 1 and maxUnavailable: 0."}
	case newTemplate(old, w):
		return cause{chain: self, message: "its rolling update stops old pods before new ones are ready", fix: "Lower rollingUpdate.maxUnavailable; 0 is safest, and needs room for the surge."}
	}
	var last *observe.PodEvent
	for _, e := range j.History.Ended[w.Object] {
		if e.At.Sub(dip.From) <= time.Second {
			last = &e
		}
	}
	if last == nil {
		return j.whyOf(w)
	}
	why := j.whyEnded(w, *last)
	switch {
	case why.reason == "" && j.Change.Wrote(w.Object):
		return replicasDropped(old, w)
	case old.Desired == 1:
		why.fix = "Run two replicas or more, under a PodDisruptionBudget."
	}
	return why
}

// whyEnded says who told a pod to go.
func (j *judge) whyEnded(w *observe.Workload, e observe.PodEvent) cause {
	why := cause{
		chain: []link{{kube.KindPod.Of(e.Pod), "Pod " + e.Pod.Name + " on " + e.Pod.Spec.NodeName}}, pod: e.Pod, message: "it was deleted",
		fix: "Take its pods down one at a time; kubectl rollout restart does that. Deleting a pod ignores budgets.",
	}
	if _, c := podutil.GetPodCondition(&e.Pod.Status, corev1.DisruptionTarget); c != nil {
		why.reason, why.message = c.Reason, c.Message
		why.fix = pick(c.Reason, []hint{
			{"EvictionAPI", "Add a PodDisruptionBudget with maxUnavailable: 1, so that a drain waits for each replacement, and spread the replicas over nodes."},
			{"Preemption", "Make room for the pods of higher priority, lower their priority, or give it preemptionPolicy: Never."},
		}, "Spread the replicas over nodes, and drain a node before tainting or deleting it. Only a drain honours budgets.")
	}
	return through(w, why)
}
