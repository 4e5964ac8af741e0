package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func init() {
	register(Rule{
		Name:     "poddataloss",
		Serves:   anyChange,
		Codes:    []report.Code{report.DataLoss},
		Findings: podDataLosses,
	})
}

// podDataLosses finds the pods whose removal loses data, or puts it at risk.
func podDataLosses(e *evidence.Case) []Finding {
	var findings []Finding
	for _, removed := range e.RemovedPods() {
		w := e.Before.Workload(removed.Workload)
		if w == nil {
			continue
		}
		if f, lost := podDataLoss(e, w, removed); lost {
			findings = append(findings, f)
		}
	}
	return findings
}

func podDataLoss(e *evidence.Case, w *observe.Workload, removed evidence.RemovedPod) (Finding, bool) {
	pod, ref := removed.Pod, kube.KindPod.Of(removed.Pod)
	f := Finding{Code: report.DataLoss, At: removed.At, Object: w.Object, Cause: cause.OfRemovedPod(w, pod)}
	emptyDir := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil })
	switch {
	case kube.ControllerOf(pod).IsZero():
		f.Summary = "It has no controller, so it is gone for good, with all that it held."
		f.Cause.Remedy = cause.Remedy{
			Advice:  "Put it under a Deployment or Job, or first save its data and its manifest:",
			Command: cause.Command{Verb: "get", Object: ref, Flags: "-o yaml"},
		}
		asked := e.Change.AskedToDelete(ref) || e.Change.AskedToDelete(graph.NamespaceOf(ref))
		replaced := e.After.Workload(ref) != nil && e.Change.Did(report.Created, ref)
		return f, !asked && !replaced
	case w.Object.Is(kube.KindStatefulSet) && removed.Gone && pod.Status.Phase == corev1.PodRunning:
		f.Summary = fmt.Sprintf("%s is force-deleted while it may still run, "+
			"so two pods can have one identity and write to one volume.", ref)
		f.Cause.Message = "it left the API before its kubelet confirmed that it had stopped"
		f.Cause.Remedy = cause.Advise("Leave out --force and --grace-period=0, unless its node is known to be off.")
		return f, true
	case emptyDir >= 0 && e.Change.Drained(ref):
		f.Warning = true
		f.Summary = fmt.Sprintf("The data in its emptyDir %q is given up, as --delete-emptydir-data allows.",
			pod.Spec.Volumes[emptyDir].Name)
		f.Cause.Remedy = cause.Advise("Keep what matters on a PersistentVolumeClaim.")
		return f, true
	}
	return Finding{}, false
}
