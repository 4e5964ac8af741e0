package diagnose

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Present is a cluster at one moment, with every object whole.
type Present struct {
	*observe.State
	Items []observe.Item
	Gaps  snapshot.Gaps
}

// Explain says what is wrong with target, with the symptoms of one cause in one
// finding. A Namespace stands for all that is in it, and the zero object for the cluster.
func (p Present) Explain(target kube.Ref) Result {
	symptoms := standing(p.State, p.held())
	for i, found := range symptoms {
		symptoms[i] = p.asLoss(found)
	}
	symptoms = append(symptoms, p.failingProbes()...)
	for i, found := range symptoms {
		symptoms[i] = p.suspect(found)
	}
	symptoms = slices.Concat(symptoms, p.pressedNodes(), p.missingComponents(), p.strayPods(), p.idleDaemonSets(target), p.lostClaims(),
		p.doomedWorkloads(), p.unboundAccounts(), p.blockedDrains())
	symptoms = append(symptoms, p.unservedServices(symptoms)...)
	symptoms = append(symptoms, p.deadCallees(symptoms)...)
	symptoms = append(symptoms, p.blindAutoscalers(symptoms)...)

	concerns, result := p.scope(target), Result{BlindSpots: p.underWay(target)}
	if pod := observe.Find(p.Pods, target.Namespace, target.Name); pod != nil && target.Is(kube.KindPod) && p.Workload(target) == nil {
		if found, ok := p.podFault(pod, target); ok {
			symptoms = append(symptoms, found)
		}
	}
	groups, wanted := map[string][]symptom{}, map[string]bool{}
	for _, found := range symptoms {
		concerned := concerns(found.Object) || slices.ContainsFunc(found.through, concerns)
		if concerned || found.Object.String() == found.root && !target.Is(kube.KindPod) || found.Object.Is(kube.KindNode) {
			groups[found.root], wanted[found.root] = append(groups[found.root], found), wanted[found.root] || concerned
		}
	}
	for root, group := range groups {
		if wanted[root] {
			result.Findings = append(result.Findings, merge(root, group))
		}
	}
	Sort(result.Findings)
	return result
}

// merge files a group under the symptom that is its root, or else its first.
func merge(root string, group []symptom) report.Finding {
	head := max(0, slices.IndexFunc(group, func(s symptom) bool { return s.Object.String() == root }))
	f := group[head].Finding
	var effects []string
	for i, other := range group {
		if i != head {
			effects = append(effects, fmt.Sprintf("Also %s, %s: %s", other.Code, other.Object, other.Summary))
			f.Severity = min(f.Severity, other.Severity) // "error" sorts first
		}
	}
	f.Evidence = slices.Concat(effects, f.Evidence)
	return f
}

// scope returns a test for the objects whose troubles are also target's.
func (p Present) scope(target kube.Ref) func(kube.Ref) bool {
	within := sets.New(target)
	var pods []*corev1.Pod
	switch target.GroupKind() {
	case kube.Kind{}:
		return func(kube.Ref) bool { return true }
	case kube.KindNamespace:
		return func(o kube.Ref) bool { return o == target || o.Namespace == target.Name }
	case kube.KindService:
		pods = p.Selected(observe.Find(p.Services, target.Namespace, target.Name))
	case kube.KindReplicaSet, kube.KindPodDisruptionBudget:
		pods = slices.DeleteFunc(slices.Clone(p.Pods), func(pod *corev1.Pod) bool {
			owner := metav1.GetControllerOfNoCopy(pod)
			return pod.Namespace != target.Namespace || (owner == nil || owner.Name != target.Name) &&
				!slices.ContainsFunc(budgetsOf(p.State, pod), func(b *policyv1.PodDisruptionBudget) bool { return b.Name == target.Name })
		})
	}
	for _, pod := range pods {
		within.Insert(p.WorkloadOf(pod))
	}
	return within.Has
}

// underWay notes what is not as it should be, and has no fault either.
func (p Present) underWay(target kube.Ref) []report.BlindSpot {
	var notes []report.BlindSpot
	concerns := p.scope(target)
	for _, w := range p.Workloads {
		if w.RolledOut || w.Task || !concerns(w.Object) {
			continue
		}
		if why := explainWorkload(p.State, w); why.transient && !p.probeHasFailed(why) {
			notes = append(notes, report.BlindSpot{Object: w.Object, Summary: "It is on its way, and shows no fault yet.", Cause: why.String()})
		}
	}
	return notes
}

// probeHasFailed reports whether a pod that may only be slow has used up its readiness probe's tries.
func (p Present) probeHasFailed(why cause) bool {
	return why.reason == "Unhealthy" && slices.ContainsFunc(why.pod.Spec.Containers, func(c corev1.Container) bool {
		status, probe := kube.ContainerStatusOf(why.pod, c.Name), c.ReadinessProbe
		return probe != nil && !status.Ready && ptr.Deref(status.Started, true) && status.State.Running != nil &&
			p.At.Sub(status.State.Running.StartedAt.Time) > kube.ProbePatience(probe)
	})
}

// failingProbes explains those that a rehearsal would go on waiting for, and a person would want to hear of.
func (p Present) failingProbes() []symptom {
	var symptoms []symptom
	for _, w := range p.Workloads {
		if w.RolledOut {
			continue
		}
		if why := explainWorkload(p.State, w); why.transient && p.probeHasFailed(why) {
			symptoms = append(symptoms, p.asLoss(traced(p.State, unready(w), why, w.Object)))
		}
	}
	return symptoms
}

// asLoss tells a Deployment that has lost pods that were serving from one that never got them.
func (p Present) asLoss(found symptom) symptom {
	w := p.Workload(found.Object)
	if w == nil || found.Code != report.RolloutStuck {
		return found
	}
	d, ok := w.Source.(*appsv1.Deployment)
	if !ok || !slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodPending && !kube.IsServing(pod) }) && w.Ready > 0 {
		return found
	}
	if c := deploymentutil.GetDeploymentCondition(d.Status, appsv1.DeploymentProgressing); c != nil && c.Reason == deploymentutil.NewRSAvailableReason {
		if found.Code = report.CapacityLoss; w.Ready == 0 {
			found.Code = report.Outage
		}
	}
	return found
}

// strayPods explains the pods whose controller is of no kind that is known.
func (p Present) strayPods() []symptom {
	var symptoms []symptom
	seen := map[kube.Ref]bool{}
	for _, pod := range p.Pods {
		if owner := p.WorkloadOf(pod); p.Workload(owner) == nil && !seen[owner] && !podutil.IsPodTerminal(pod) {
			if found, ok := p.podFault(pod, owner); ok {
				symptoms, seen[owner] = append(symptoms, found), true
			}
		}
	}
	return symptoms
}

// podFault files what is wrong with pod under an object.
func (p Present) podFault(pod *corev1.Pod, under kube.Ref) (symptom, bool) {
	why := explainPod(p.State, pod)
	f := report.Finding{Code: report.RolloutStuck, Severity: report.Error, Object: under, Summary: "Pod " + pod.Name + " is not ready."}
	switch {
	case pod.DeletionTimestamp != nil, pod.Status.Phase == corev1.PodSucceeded:
		return symptom{}, false
	case observe.RejectedByKubelet(pod):
		f.Summary = "Its node has turned it away."
	case pod.Status.Phase == corev1.PodFailed:
		f.Code, f.Summary = report.JobFailed, "It has failed."
	case why.exits:
		f.Code, f.Summary = report.CrashLoop, "Its containers keep being restarted."
	}
	return traced(p.State, f, why), !why.transient || p.probeHasFailed(why)
}
