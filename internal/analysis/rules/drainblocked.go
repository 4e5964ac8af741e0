package rules

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubedry/kubedry/internal/analysis/cause"
	"github.com/kubedry/kubedry/internal/analysis/evidence"
	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
	"github.com/kubedry/kubedry/internal/textfmt"
)

func init() {
	register(Rule{
		Name:     "drainblocked",
		Serves:   []evidence.Purpose{evidence.Rehearsal, evidence.Experiment, evidence.Why},
		Codes:    []report.Code{report.DrainBlocked},
		Findings: drainBlockers,
		Merge:    mergeBlockers,
	})
}

const holdsUpTheDrain = "It holds up the drain."

// drainBlockers has a finding for each thing that keeps a drain from finishing.
// Some may turn out to be blind spots, and mergeBlockers makes one finding of the rest.
func drainBlockers(e *evidence.Case) []Finding {
	if e.Before == nil {
		return podsOnCordonedNodes(e.After)
	}
	drains := e.Drains
	if e.Purpose == evidence.Rehearsal {
		drains = drainsByProgram(e)
	}
	var findings []Finding
	for _, drain := range drains {
		blockers := slices.Concat(metBlockers(e, drain), awaitedReplacements(e))
		if len(blockers) == 0 {
			blockers = []Finding{{Cause: cause.Cause{
				Message: upstream.WithoutErrorPrefix(e.Change.Failure),
				Remedy:  cause.Advise("The pods do leave in the end: raise --timeout."),
			}}}
		}
		for _, blocker := range blockers {
			blocker.At = e.History.Start.Add(drain.Began)
			findings = append(findings, blockingDrainOf(drain.Node, blocker))
		}
	}
	return findings
}

func blockingDrainOf(node string, f Finding) Finding {
	f.Code = report.DrainBlocked
	f.Object = kube.KindNode.Named("", node)
	f.Root = cause.Root{Object: f.Object, Detail: "its drain"}
	f.Group = Group{Root: f.Root}
	return f
}

// mergeBlockers names all of a node's blockers at once. The replicas of a workload that stay for one reason are one.
func mergeBlockers(blockers []Finding) Finding {
	type identity struct {
		head cause.Link
		root cause.Root
	}
	var causes []cause.Cause
	var through []kube.Ref
	seen := map[identity]bool{}
	for _, blocker := range blockers {
		through = append(through, blocker.Through...)
		id := identity{root: blocker.Cause.Root()}
		if len(blocker.Cause.Chain) > 0 {
			id.head = blocker.Cause.Chain[0]
		}
		if !seen[id] {
			seen[id] = true
			blocker.Cause.Evidence = nil // it could not be told which blocker it is of
			causes = append(causes, blocker.Cause)
		}
	}
	merged := blockers[0]
	merged.Cause, merged.MoreCauses = causes[0], causes[1:]
	merged.Through = through
	merged.Summary = fmt.Sprintf("The drain does not finish, and the node stays cordoned. It has %s.",
		textfmt.Count(len(causes), "blocker"))
	return merged
}

// drainsByProgram returns the nodes whose pods the user's program tried to evict until it ended.
func drainsByProgram(e *evidence.Case) []evidence.ForcedDrain {
	if !e.Change.Intent().Program || e.CutOff {
		return nil
	}
	blockers := map[string][]change.Blocker{}
	for _, q := range finalRefusals(e.Change) {
		pod := observe.Find(e.After.Pods, q.Object.Namespace, q.Object.Name)
		if q.Subresource == "eviction" && pod != nil {
			node := pod.Spec.NodeName
			blockers[node] = append(blockers[node], change.Blocker{Pod: q.Object, Message: q.Refusal.Message})
		}
	}
	var drains []evidence.ForcedDrain
	for _, node := range slices.Sorted(maps.Keys(blockers)) {
		drains = append(drains, evidence.ForcedDrain{Node: node, Blockers: blockers[node], End: e.After})
	}
	return drains
}

func metBlockers(e *evidence.Case, drain evidence.ForcedDrain) []Finding {
	var findings []Finding
	for _, blocker := range drain.Blockers {
		if blocker.Flag != "" {
			c := cause.Cause{Message: blocker.Message, Remedy: overrideOfDrain(blocker.Flag)}
			findings = append(findings, Finding{Cause: c})
		} else if pod := observe.Find(drain.End.Pods, blocker.Pod.Namespace, blocker.Pod.Name); pod != nil {
			findings = append(findings, Finding{
				Cause:       whyPodStays(drain.End, pod, blocker.Message),
				Preventable: awaitedByPDB(e, drain.End, pod, blocker.Message),
			})
		}
	}
	return findings
}

func overrideOfDrain(flag string) cause.Remedy {
	switch flag {
	case upstream.ForceFlag.Text:
		return cause.Advise("--force evicts pods that have no controller, and nothing brings them back.")
	case upstream.EmptyDirFlag.Text:
		return cause.Advise("--delete-emptydir-data evicts pods with an emptyDir, and their data is lost.")
	}
	return cause.Advise("--ignore-daemonsets leaves DaemonSet pods where they are, which is safe.")
}

// awaitedByPDB returns nil unless the pod's PodDisruptionBudget waits for another pod to become ready,
// or for an operator.
func awaitedByPDB(e *evidence.Case, s *observe.State, pod *corev1.Pod, refusal string) *Preventable {
	if pod.DeletionTimestamp != nil || len(graph.PDBsOf(s, pod)) != 1 {
		return nil
	}
	preventable := &Preventable{Object: s.WorkloadOf(pod), Detail: refusal, Preface: holdsUpTheDrain}
	w, budget := s.Workload(preventable.Object), graph.PDBsOf(s, pod)[0]
	switch {
	case w != nil && !w.RolledOut:
		preventable.Cause = cause.OfWorkload(s, w)
	case mayBeReleasedByOperator(e, s, preventable.Object, budget):
		preventable.UnknownBecause = "Its PodDisruptionBudget waits for its controller, " +
			"which does not run in the twin." + NewRealOperators(e).AdviceFor(keeperOf(preventable.Object, budget))
	default:
		return nil
	}
	return preventable
}

// awaitedReplacements has a finding for each workload whose pods a drain waits for before it goes on.
func awaitedReplacements(e *evidence.Case) []Finding {
	var findings []Finding
	for _, wait := range e.Change.Awaits {
		w := e.After.Workload(wait.Workload)
		if w == nil {
			continue
		}
		c := cause.OfWorkload(e.After, w)
		preventable := &Preventable{Cause: c, Object: w.Object, Detail: c.String(), Preface: holdsUpTheDrain}
		c.Message += " " + wait.Message + "."
		if c.Remedy.IsZero() {
			c.Remedy = cause.Advise("Raise --timeout.")
		}
		findings = append(findings, Finding{Cause: c, Preventable: preventable})
	}
	return findings
}

// podsOnCordonedNodes has a finding for each pod on a cordoned node that a PodDisruptionBudget would not let go.
func podsOnCordonedNodes(s *observe.State) []Finding {
	var findings []Finding
	for _, pod := range s.Pods {
		node := s.Node(pod.Spec.NodeName)
		if node == nil || !node.Spec.Unschedulable || !kube.IsServing(pod) || s.WorkloadOf(pod).Is(kube.KindDaemonSet) {
			continue
		}
		pdbs := graph.PDBsOf(s, pod)
		if len(pdbs) > 1 || len(pdbs) == 1 && pdbs[0].Status.DisruptionsAllowed == 0 {
			findings = append(findings, blockingDrainOf(node.Name, Finding{
				Cause:   heldByPDBs(s, pod, "it allows no eviction."),
				Through: []kube.Ref{kube.KindPodDisruptionBudget.Of(pdbs[0])},
			}))
		}
	}
	return findings
}

func whyPodStays(s *observe.State, pod *corev1.Pod, refusal string) cause.Cause {
	workload := s.WorkloadOf(pod)
	if pod.DeletionTimestamp != nil {
		return cause.OfPod(s, pod).From(workload)
	}
	if upstream.BlamesPDB(refusal) && len(graph.PDBsOf(s, pod)) > 0 {
		return heldByPDBs(s, pod, refusal)
	}
	return cause.Cause{Chain: cause.Chain(workload), Message: refusal, Remedy: cause.RefusalRemedy(refusal)}
}

// heldByPDBs explains a pod that has at least one PodDisruptionBudget, and may not be evicted.
func heldByPDBs(s *observe.State, pod *corev1.Pod, refusal string) cause.Cause {
	workload, pdbs := s.WorkloadOf(pod), graph.PDBsOf(s, pod)
	c := cause.Cause{Chain: cause.Chain(workload), Message: refusal}
	for i, pdb := range pdbs {
		c.Chain = append(c.Chain, cause.Link{Object: kube.KindPodDisruptionBudget.Of(pdb), Alongside: i > 0})
	}
	if len(pdbs) > 1 {
		c.Remedy = cause.Advise("Change the selectors of the PodDisruptionBudgets so that each pod has one.")
		return c
	}
	if w := s.Workload(workload); w != nil && !w.RolledOut {
		if unready := cause.OfWorkload(s, w); !unready.Transient {
			c.Message += " It waits for a pod that does not become ready:"
			c.Because = &unready
			c.Remedy = unready.Remedy.Or("If it is the unready pods that must leave, " +
				"set unhealthyPodEvictionPolicy: AlwaysAllow on the PodDisruptionBudget.")
			return c
		}
	}
	status := pdbs[0].Status
	c.Message += fmt.Sprintf(" It needs %d healthy and has %d.", status.DesiredHealthy, status.CurrentHealthy)
	if holder := kube.HolderOfBudget(pdbs[0]); !holder.IsZero() {
		c.Remedy = cause.Advise(fmt.Sprintf("The budget belongs to %s, whose operator would undo an edit. "+
			"See that the operator runs, and give it a ready instance on another node, or relax the budget in %[1]s.",
			holder))
		return c
	}
	c.Remedy = cause.BudgetRemedy(s, workload, kube.KindPodDisruptionBudget.Of(pdbs[0]))
	return c
}
