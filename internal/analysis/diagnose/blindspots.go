package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// unseen says, by kind, what the twin stores and does not act on.
var unseen = map[kube.Kind]string{
	kube.KindNetworkPolicy: "The twin sends no traffic between pods, so it cannot tell what a NetworkPolicy cuts off.",
	kube.KindIngress:       "No ingress controller runs in the twin, so routes from outside were not tried.",
	kube.KindConfigMap:     "No application runs in the twin, so what they make of new values is not known.",
	kube.KindSecret:        "No application runs in the twin, so what they make of new values is not known.",
	kube.KindRole:          rbacUnseen, kube.KindClusterRole: rbacUnseen, kube.KindRoleBinding: rbacUnseen, kube.KindClusterRoleBinding: rbacUnseen,
}

const rbacUnseen = "Pods make no API calls in the twin, so it cannot tell who loses a permission that they need."

// blindSpots lists what the change touches and the twin cannot run.
func (j *judge) blindSpots() {
	j.cutOff()
	j.outgrownScripts()
	j.customResources()
	j.overwrittenSecrets()
	for _, c := range j.Change.Changes() {
		summary := unseen[c.Object.GroupKind()]
		// A new ConfigMap or Role takes nothing away, and the loss of a ConfigMap is tried.
		matters := c.Action != report.Created || c.Object.Is(kube.KindNetworkPolicy) || c.Object.Is(kube.KindIngress)
		if c.Object.Is(kube.KindConfigMap) || c.Object.Is(kube.KindSecret) {
			matters = slices.ContainsFunc(c.Fields, func(f string) bool { return !strings.HasPrefix(f, "metadata.") })
		}
		if summary != "" && matters && !slices.ContainsFunc(j.BlindSpots, func(b report.BlindSpot) bool { return b.Summary == summary }) {
			j.BlindSpots = append(j.BlindSpots, report.BlindSpot{Object: c.Object, Summary: summary})
		}
	}
	j.ended(func(workload kube.Ref, _ observe.PodEvent) {
		if j.Before.Workload(workload) == nil && !slices.ContainsFunc(j.BlindSpots, func(b report.BlindSpot) bool { return b.Object == workload }) {
			j.BlindSpots = append(j.BlindSpots, report.BlindSpot{Object: workload, Summary: "Its controller does not run in the twin, so its pods were not replaced."})
		}
	})
}

// cutOff says what was still going when the timeline was closed.
func (j *judge) cutOff() {
	going := slices.DeleteFunc(slices.Clone(j.Progress.pending), j.Faults)
	names := paths(going, func(o kube.Ref) kube.Ref { return o })
	if j.CutOff && j.Change.Running && !slices.ContainsFunc(j.Findings, func(f report.Finding) bool { return f.Code == report.DeletionStuck }) {
		names = append(names, j.Change.Intent().Name)
	}
	for _, item := range j.ItemsAfter {
		if j.CutOff && item.GetDeletionTimestamp() != nil && j.Change.Wrote(item.Ref) && !j.Faults(item.Ref) {
			names = append(names, "the deletion of "+item.Ref.String())
		}
	}
	switch {
	case j.Limits.Pods > 0:
		j.BlindSpots = append(j.BlindSpots, j.podLimitSpot(names))
	case len(names) > 0:
		j.BlindSpots = append(j.BlindSpots, report.BlindSpot{Decisive: true, Summary: fmt.Sprintf(
			"The rehearsal ended at %s with work still going: %s. A longer --horizon shows how it ends.", j.since(j.After.At), textfmt.Some(names, 4))})
	}
}

// customResources lists the changed custom resources. One decides the verdict
// only if its operator is running, and it owns workloads or is all that changed.
func (j *judge) customResources() {
	writes := slices.DeleteFunc(slices.Clone(j.Change.Requests()), func(q change.Request) bool { return q.Action == "" })
	onlyCustom := !slices.ContainsFunc(writes, func(q change.Request) bool { return !kube.IsCustomGroup(q.Resource.Group) })
	running := j.Permissions.Among(slices.Concat(j.Before.Pods, j.After.Pods))
	listed := map[string]bool{}
	for _, q := range writes {
		if !kube.IsCustomGroup(q.Resource.Group) {
			continue
		}
		if j.StandIns.Handles(q.Resource) {
			j.blind(report.BlindSpot{Object: q.Object, Summary: fmt.Sprintf("The twin asks no issuer or store, so it cannot tell whether they would serve %s.", q.Resource)})
			continue
		}
		spot := report.BlindSpot{Object: q.Object, Summary: fmt.Sprintf("No operator for %s is running, so the twin only stores it.", q.Resource)}
		if pod := running.Find(q.Resource, q.Object.Namespace, "watch", "list", "update", "patch"); pod != nil {
			spot.Summary = fmt.Sprintf("Its operator, %s, does not run in the twin, so what it would do is not known.", j.After.WorkloadOf(pod))
			spot.Decisive = onlyCustom || slices.ContainsFunc(j.Before.Workloads, func(w *observe.Workload) bool {
				return w.Object.Namespace == cmp.Or(q.Object.Namespace, w.Object.Namespace) &&
					slices.ContainsFunc(w.Source.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return kube.OwnerRef(q.Object.Namespace, o) == q.Object })
			})
		}
		if key := fmt.Sprint(q.Resource, spot.Decisive); !listed[key] {
			listed[key], j.BlindSpots = true, append(j.BlindSpots, spot)
		}
	}
}
