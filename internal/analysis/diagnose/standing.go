package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// symptom is something that is wrong in one state.
type symptom struct {
	report.Finding
	// root is shared by the symptoms that have one cause.
	root string
	// through has the objects on the way to that.
	through []kube.Ref
}

// own returns a symptom that is its own root.
func own(f report.Finding) symptom { return symptom{Finding: f, root: f.Object.String()} }

// Standing returns what is wrong in one state, with no change to compare.
func Standing(s *observe.State, items []observe.Item) []report.Finding {
	var findings []report.Finding
	for _, found := range standing(s, overdueIn(s, items)) {
		findings = append(findings, found.Finding)
	}
	for _, hpa := range s.HPAs {
		if f, broken := brokenAutoscaler(s, hpa); broken && metricsAdapter(s, hpaFault(hpa).Reason) == "" {
			findings = append(findings, f)
		}
	}
	Sort(findings)
	return findings
}

func standing(s *observe.State, stuck []observe.Item) []symptom {
	var symptoms []symptom
	seen := map[kube.Ref]bool{}
	for _, f := range slices.Concat(nodesDown(s), stuckDeletions(s, stuck)) {
		symptoms, seen[f.Object] = append(symptoms, own(f)), true
	}
	// Of a CronJob's Jobs, whose names sort by time, the latest to have ended speaks for those before it.
	for _, w := range slices.Backward(s.Workloads) {
		if seen[subject(w)] {
			continue
		}
		found, ok := standingFault(s, w)
		if seen[subject(w)] = ok || w.RolledOut; ok {
			symptoms = append(symptoms, found)
		}
	}
	slices.SortStableFunc(symptoms, func(a, b symptom) int { return a.Object.Compare(b.Object) })
	return symptoms
}

func standingFault(s *observe.State, w *observe.Workload) (symptom, bool) {
	loops := crashing(s.At, w)
	if w.RolledOut && w.Failure == "" && !loops {
		return symptom{}, false
	}
	why, f := explainWorkload(s, w), unready(w)
	switch {
	case w.Failure != "":
		f.Code, f.Summary = report.JobFailed, "It failed: "+w.Failure+"."
	case why.transient:
		return symptom{}, false
	case w.Task:
		f.Code, f.Summary = report.JobFailed, "It does not complete."
	case loops || why.exits:
		f.Code, f.Summary = report.CrashLoop, "Its containers keep being restarted."
	case len(slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool { return !observe.RejectedByKubelet(pod) })) >= slowStormSize && why.pod != nil && observe.RejectedByKubelet(why.pod):
		f.Code, f.Summary = report.PodStorm, "Its pods are rejected and replaced without end."
	}
	return traced(s, f, why, w.Object), true
}

func unready(w *observe.Workload) report.Finding {
	f := report.Finding{
		Code: report.RolloutStuck, Severity: report.Error, Object: subject(w), Evidence: deadlineExceeded(w),
		Summary: fmt.Sprintf("It has %d of %s ready.", w.Ready, textfmt.Count(w.Desired, "pod")),
	}
	if w.Ready >= w.Desired {
		f.Summary = "Its rollout does not finish, though the old pods still serve."
	}
	return f
}

// traced returns the symptom of f, with the root that its cause shares with others.
func traced(s *observe.State, f report.Finding, why cause, through ...kube.Ref) symptom {
	found := own(why.explain(f))
	found.through = slices.Concat(through, []kube.Ref{why.missing})
	var lost bool
	if pod := why.pod; pod != nil {
		found.through = append(found.through, kube.KindNode.Named("", pod.Spec.NodeName))
		for _, ref := range kube.PodReferences(&pod.Spec) {
			if ref.Kind == kube.KindPersistentVolumeClaim && slices.Contains(why.chain, shortLink(ref.In(pod.Namespace))) {
				found.through = append(found.through, ref.In(pod.Namespace))
			}
		}
		_, lost = onLostNode(s, pod)
	}
	switch {
	case lost && why.pod.Spec.NodeName != "":
		found.root = "Node " + why.pod.Spec.NodeName
	case why.missing.Name != "", why.reason == "FailedCreate":
		found.root = why.root()
	case why.image != "":
		found.root = "image " + why.image
	}
	return found
}
