package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Drain judges a node that c's command did not drain. s is the state in which
// the pods among the blockers would not leave. One whose budget waits for
// something that the twin cannot run is a blind spot.
func (c *Case) Drain(s *observe.State, node string, blockers []change.Blocker) Result {
	j := &judge{Case: c}
	certain := slices.DeleteFunc(slices.Clone(blockers), func(b change.Blocker) bool {
		pod := observe.Find(s.Pods, b.Pod.Namespace, b.Pod.Name)
		if pod == nil || pod.DeletionTimestamp != nil || len(budgetsOf(s, pod)) != 1 {
			return false
		}
		owner, excuse := s.WorkloadOf(pod), "Its budget waits for its controller, which does not run in the twin."
		if w := s.Workload(owner); w != nil && w.RolledOut {
			return false
		} else if w != nil {
			excuse = j.excuse(explainWorkload(s, w))
		}
		if excuse != "" {
			j.blind(report.BlindSpot{Object: owner, Summary: "It holds up the drain. " + excuse, Cause: b.Message, Decisive: true})
		}
		return excuse != ""
	})
	var waits []cause
	for _, awaited := range c.Change.Awaits {
		workload := awaited.Workload
		w := c.After.Workload(workload)
		if w == nil {
			continue
		}
		why := explainWorkload(c.After, w)
		if excuse := j.excuse(why); excuse != "" {
			j.blind(report.BlindSpot{Object: workload, Summary: "It holds up the drain. " + excuse, Cause: why.String(), Decisive: true})
			continue
		}
		why.message += " " + awaited.Message + "."
		why.fix = cmp.Or(why.fix, "Raise --timeout.")
		waits = append(waits, why)
	}
	if len(certain)+len(waits) > 0 || len(blockers)+len(c.Change.Awaits) == 0 {
		j.add(drainBlocked(s, node, certain, waits, c.Change.Failure))
	}
	return j.Result
}

func budgetsOf(s *observe.State, pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	return slices.DeleteFunc(slices.Clone(s.PDBs), func(b *policyv1.PodDisruptionBudget) bool {
		if b.Namespace != pod.Namespace {
			return true
		}
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	})
}

// drainBlocked names all the blockers at once, and the replacements that it waits for. gaveUp is kubectl's error, which is the cause if there is none.
func drainBlocked(s *observe.State, node string, blockers []change.Blocker, waits []cause, gaveUp string) report.Finding {
	var causes, fixes []string
	seen := map[string]bool{}
	note := func(why cause) {
		// The replicas of a workload that stay for one reason are one blocker.
		key := fmt.Sprint(why.chain[:min(1, len(why.chain))], why.root())
		if seen[key] {
			return
		}
		seen[key], causes = true, append(causes, why.String())
		if !slices.Contains(fixes, why.fix) {
			fixes = append(fixes, why.fix)
		}
	}
	for _, b := range blockers {
		if b.Flag != "" {
			note(cause{message: b.Message, fix: pick(b.Flag, []hint{
				{"force", "--force evicts pods that have no controller, and nothing brings them back."},
				{"emptydir", "--delete-emptydir-data evicts pods with an emptyDir, and their data is lost."},
			}, "--ignore-daemonsets leaves DaemonSet pods where they are, which is safe.")})
		} else if pod := observe.Find(s.Pods, b.Pod.Namespace, b.Pod.Name); pod != nil {
			note(whyStays(s, pod, b.Message))
		}
	}
	for _, why := range waits {
		note(why)
	}
	if len(causes) == 0 {
		note(cause{message: strings.TrimPrefix(gaveUp, "error: "), fix: "The pods do leave in the end: raise --timeout."})
	}
	return report.Finding{
		Code: report.DrainBlocked, Severity: report.Error, Object: kube.KindNode.Named("", node),
		Summary: fmt.Sprintf("The drain does not finish, and the node stays cordoned. It has %s.", textfmt.Count(len(causes), "blocker")),
		Cause:   strings.Join(causes, "\n"), Fix: strings.Join(fixes, "\n"),
	}
}

func whyStays(s *observe.State, pod *corev1.Pod, refusal string) cause {
	workload := s.WorkloadOf(pod)
	if pod.DeletionTimestamp != nil {
		return explainPod(s, pod).from(workload)
	}
	budgets := budgetsOf(s, pod)
	names := paths(budgets, func(b *policyv1.PodDisruptionBudget) kube.Ref { return kube.KindPodDisruptionBudget.Of(b) })
	why := cause{chain: []link{linkTo(workload), {text: strings.Join(names, " and ")}}, message: refusal}
	switch w := s.Workload(workload); {
	case len(budgets) == 0 || !strings.Contains(strings.ToLower(refusal), "budget"):
		why.chain, why.fix = why.chain[:1], refusalFix(refusal)
	case len(budgets) > 1:
		why.fix = "Change the budgets' selectors so that each pod has one."
	case w != nil && !w.RolledOut && !explainWorkload(s, w).transient:
		unwell := explainWorkload(s, w)
		why.message += fmt.Sprintf(" It waits for a pod that does not become ready: %s", unwell)
		why.fix = unwell.fix + " If it is the unready pods that must leave, set unhealthyPodEvictionPolicy: AlwaysAllow on the budget."
	default:
		status := budgets[0].Status
		why.message += fmt.Sprintf(" It needs %d healthy and has %d.", status.DesiredHealthy, status.CurrentHealthy)
		why.fix = fmt.Sprintf("Add a replica to %s, or set maxUnavailable: 1 on %s, which lets it run one pod short.", workload, names[0])
	}
	return why
}
