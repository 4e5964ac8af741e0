package diagnose

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

func namespaceOf(o kube.Ref) kube.Ref {
	return kube.KindNamespace.Named("", o.Namespace)
}

// ended calls visit for each pod that was there before the change, alive, and was told to go.
func (j *judge) ended(visit func(workload kube.Ref, e observe.PodEvent)) {
	alive := map[types.UID]bool{}
	for _, pod := range j.Before.Pods {
		alive[pod.UID] = pod.DeletionTimestamp == nil && !podutil.IsPodTerminal(pod)
	}
	for _, workload := range slices.SortedFunc(maps.Keys(j.History.Ended), kube.Ref.Compare) {
		for _, e := range j.History.Ended[workload] {
			if alive[e.Pod.UID] {
				visit(workload, e)
			}
		}
	}
}

func (j *judge) dataLoss() {
	j.ended(func(workload kube.Ref, e observe.PodEvent) {
		pod, w := kube.KindPod.Of(e.Pod), j.Before.Workload(workload)
		if w == nil {
			return
		}
		f := report.Finding{Code: report.DataLoss, At: j.since(e.At), Object: workload}
		why := j.whyEnded(w, e)
		scratch := slices.IndexFunc(e.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil })
		switch {
		case metav1.GetControllerOfNoCopy(e.Pod) == nil:
			if j.Change.AskedToDelete(pod) || j.Change.AskedToDelete(namespaceOf(pod)) || j.After.Workload(pod) != nil && j.Change.Did(report.Created, pod) {
				return
			}
			f.Summary = "It has no controller, so it is gone for good, with all that it held."
			f.Fix = fmt.Sprintf("Put it under a Deployment or Job, or first save its data and its manifest: %s", command("get", pod, "-o yaml"))
		case workload.Is(kube.KindStatefulSet) && e.Gone && e.Pod.Status.Phase == corev1.PodRunning:
			f.Summary = fmt.Sprintf("%s is force-deleted while it may still run, so two pods can have one identity and write to one volume.", pod)
			why.message = "it left the API before its kubelet confirmed that it had stopped"
			f.Fix = "Leave out --force and --grace-period=0, unless its node is known to be off."
		case scratch >= 0 && j.Change.Drained(pod):
			f.Severity = report.Warning
			f.Summary = fmt.Sprintf("The data in its emptyDir %q is given up, as --delete-emptydir-data allows.", e.Pod.Spec.Volumes[scratch].Name)
			f.Fix = "Keep what matters on a PersistentVolumeClaim."
		default:
			return
		}
		j.addCaused(f, why)
	})
	j.lostVolumes()
	j.lostSnapshots()
}
