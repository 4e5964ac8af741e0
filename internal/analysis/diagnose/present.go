package diagnose

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// idleDaemonSets explains those with nothing desired. Clouds install many for
// nodes that a cluster may never have, so that is an error only for one that was
// asked about, or for a network agent or proxy that nothing stands in for.
func (p Present) idleDaemonSets(target kube.Ref) []symptom {
	filled := sets.New[kube.AgentRole]()
	for _, pod := range p.Pods {
		if role, ok := kube.AgentRoleOf(pod); ok {
			filled.Insert(role)
		}
	}
	var symptoms []symptom
	for _, w := range p.Workloads {
		if !w.Object.Is(kube.KindDaemonSet) || w.Desired > 0 || !w.RolledOut {
			continue
		}
		f := report.Finding{Code: report.Outage, Severity: report.Warning, Object: w.Object, Summary: "It has nothing desired, and runs on no node."}
		if role, ok := kube.AgentRoleOfTemplate(w.Template); ok && !filled.Has(role) {
			f.Severity, f.Summary = report.Error, fmt.Sprintf("It has nothing desired, so no node has a %s, though nodes stay Ready and pods stay Running.", role)
		} else if w.Object == target {
			f.Severity = report.Error
		}
		symptoms = append(symptoms, own(selectsNoNode(w).explain(f)))
	}
	return symptoms
}

func (p Present) lostClaims() []symptom {
	var symptoms []symptom
	for _, claim := range p.PVCs {
		if ref := kube.KindPersistentVolumeClaim.Of(claim); claim.Status.Phase == corev1.ClaimLost {
			symptoms = append(symptoms, own(cause{
				chain: []link{linkTo(ref), volumeLink(claim.Spec.VolumeName)}, reason: string(corev1.ClaimLost), message: "the volume is gone, or is bound to another claim",
				fix: "If the disk still exists, create a PersistentVolume of that name for it. Otherwise delete the claim and restore from a backup.",
			}.explain(report.Finding{Code: report.DataLoss, Severity: report.Error, Object: ref, Summary: "It has lost its volume."})))
		}
	}
	return symptoms
}

// doomedWorkloads explains those that look well and whose next pod would need something that is gone.
func (p Present) doomedWorkloads() []symptom {
	held := map[kube.Ref]metav1.Object{}
	for _, item := range p.Items {
		if item.Custom == nil {
			held[item.Ref] = item.Object
		}
	}
	var symptoms []symptom
	check := func(object kube.Ref, spec *corev1.PodSpec, next string) {
		for _, ref := range kube.PodReferences(spec) {
			needed := ref.In(object.Namespace)
			why := cause{chain: chainOf(object, needed), missing: needed, message: "it does not exist", fix: missingFix(needed)}
			if _, hidden := p.Gaps.ForUnreadKind(needed.GroupKind(), needed.Namespace); ref.Optional || hidden {
				continue
			}
			if held[needed] != nil {
				if why.message = "it has no key " + ref.Key; ref.Key == "" || hasKey(held[needed], ref.Key) {
					continue
				}
			}
			symptoms = append(symptoms, traced(p.State, report.Finding{
				Code: report.Latent, Severity: report.Error, Object: object, Summary: "All looks well now, but its next " + next + " will not start.",
			}, why))
			return
		}
	}
	for _, w := range p.Workloads {
		if w.RolledOut && w.Ready > 0 && !w.Task && !w.Object.Is(kube.KindPod) {
			check(w.Object, &w.Template.Spec, "pod")
		}
	}
	for _, job := range p.CronJobs {
		if !ptr.Deref(job.Spec.Suspend, false) && len(job.Status.Active) == 0 {
			check(kube.KindCronJob.Of(job), &job.Spec.JobTemplate.Spec.Template.Spec, "run")
		}
	}
	return symptoms
}

func hasKey(object metav1.Object, key string) bool {
	switch o := object.(type) {
	case *corev1.Secret:
		return sets.KeySet(o.Data).Has(key) || sets.KeySet(o.StringData).Has(key)
	case *corev1.ConfigMap:
		return sets.KeySet(o.Data).Has(key) || sets.KeySet(o.BinaryData).Has(key)
	}
	return false
}

// blockedDrains explains cordoned nodes with pods that a budget would not let go.
func (p Present) blockedDrains() []symptom {
	blockers, budgets := map[string][]change.Blocker{}, map[string][]kube.Ref{}
	for _, pod := range p.Pods {
		node := p.Node(pod.Spec.NodeName)
		if node == nil || !node.Spec.Unschedulable || !kube.IsServing(pod) || p.WorkloadOf(pod).Is(kube.KindDaemonSet) {
			continue
		}
		if all := budgetsOf(p.State, pod); len(all) > 1 || len(all) == 1 && all[0].Status.DisruptionsAllowed == 0 {
			blockers[node.Name] = append(blockers[node.Name], change.Blocker{Pod: kube.KindPod.Of(pod), Message: "its disruption budget allows no eviction."})
			budgets[node.Name] = append(budgets[node.Name], kube.KindPodDisruptionBudget.Of(all[0]))
		}
	}
	var symptoms []symptom
	for _, node := range slices.Sorted(maps.Keys(blockers)) {
		symptoms = append(symptoms, symptom{drainBlocked(p.State, node, blockers[node], nil, ""), "drain of " + node, budgets[node]})
	}
	return symptoms
}
