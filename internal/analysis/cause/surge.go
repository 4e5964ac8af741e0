package cause

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	quota "k8s.io/apiserver/pkg/quota/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	quotacore "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/clock"

	"github.com/kubedry/kubedry/internal/analysis/measure"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/kube"
)

// This file has the advice for a rollout that waits for itself: a new pod needs what an old one holds,
// and the old one stays until the new one is ready. Only a Deployment and a DaemonSet start a pod before they stop one.

// The patches that make a rollout stop a pod before it starts one. The API server gives a Deployment a rollingUpdate
// by default, and refuses that beside Recreate, so the first patch removes it.
const (
	patchToRecreate  = `-p '{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}'`
	patchToNoSurge   = `-p '{"spec":{"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}'`
	patchDaemonSurge = `-p '{"spec":{"updateStrategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}'`
)

// deadlock is something that a new pod waits for, and that the old pods of its own workload hold.
type deadlock struct {
	// held names it, as the object of a sentence.
	held string
	// needsAllGone is set if the going of one old pod may not make room for a new one.
	needsAllGone bool
	// otherwise is a sentence about a way out that costs no pod, if there is one.
	otherwise string
}

// surge is a rollout that keeps its old pods while it waits for a new one.
type surge struct {
	state    *observe.State
	workload *observe.Workload
	// placed has the workload's pods that are on a node, and old has those of them that are to be replaced.
	placed, old []*corev1.Pod
	// wanted is the number of pods that must have a place when the rollout is done.
	wanted int
}

// surgeOf returns the rollout that w is in the midst of, and reports whether it surges.
func surgeOf(s *observe.State, w *observe.Workload) (surge, bool) {
	daemonSet, isDaemonSet := w.Source.(*appsv1.DaemonSet)
	rolls := w.Object.Is(kube.KindDeployment) && !w.Recreates && w.Held == ""
	if !rolls && (!isDaemonSet || !daemonutil.AllowsSurge(daemonSet)) {
		return surge{}, false
	}
	r := surge{state: s, workload: w, placed: kube.Filter(w.Pods, holdsNode), wanted: w.Desired}
	r.old = kube.Filter(r.placed, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && isOutdated(s, w, pod)
	})
	return r, len(r.old) > 0
}

// around narrows a DaemonSet's rollout to the node that one of its new pods is meant for.
func (r surge) around(pod *corev1.Pod) surge {
	if !r.workload.Object.Is(kube.KindDaemonSet) {
		return r
	}
	node, _ := daemonutil.GetTargetNodeName(pod) // without one, no pod is on it
	isThere := func(other *corev1.Pod) bool { return other.Spec.NodeName == node }
	r.placed, r.old, r.wanted = kube.Filter(r.placed, isThere), kube.Filter(r.old, isThere), 1
	return r
}

// ofOwnPods returns the cause c of w's trouble with the remedy for a rollout that waits for itself.
// It reports whether the rollout does, and would finish if it stopped its old pods first.
func ofOwnPods(s *observe.State, w *observe.Workload, c Cause) (Cause, bool) {
	r, surges := surgeOf(s, w)
	if !surges {
		return c, false
	}
	var lock deadlock
	switch {
	case c.Pod == nil:
		lock = r.overQuota(c.Message)
	case isOutdated(s, w, c.Pod):
	case c.Pod.Spec.NodeName == "":
		lock = r.around(c.Pod).unschedulable(c.Pod, c.Message)
	case upstream.VolumeAttachedElsewhere(c.Message) != "":
		lock = r.sharedClaim(c.Pod, corev1.ReadWriteOnce)
	}
	if lock.held == "" {
		return c, false
	}
	c.Remedy = withOwner(s, r.old[0], r.remedy(lock))
	return c, true
}

func (r surge) unschedulable(pod *corev1.Pod, message string) deadlock {
	if upstream.ClaimInUse.In(message) {
		return r.sharedClaim(pod, corev1.ReadWriteOncePod)
	}
	usable := roomOn(r.state, eligibleNodes(r.state, pod))
	requests := requestsOf(pod)
	if usable.fitsInPlaceOf(requests, r.placed...) < int64(r.wanted) {
		return deadlock{}
	}
	lock := deadlock{needsAllGone: slices.ContainsFunc(r.old, func(old *corev1.Pod) bool {
		return usable.fitsInPlaceOf(requests, old) == 0
	})}
	if !r.workload.Object.Is(kube.KindDaemonSet) {
		lock.otherwise = "Or add a node, which makes room for the surge."
	}
	// No place is free, so there are only as many as the workload's pods have now.
	oldPodHas := func(places int, match func(old, pod *corev1.Pod) bool) bool {
		return places >= r.wanted && slices.ContainsFunc(r.old, func(old *corev1.Pod) bool {
			return usable[old.Spec.NodeName] != nil && match(old, pod)
		})
	}
	switch {
	case upstream.NoFreePorts.In(message) && oldPodHas(len(r.placed), sharesHostPort):
		lock.held = "its host port"
	case upstream.AntiAffinity.In(message) && oldPodHas(r.placesApart(pod), keepApart):
		lock.held = "a place that anti-affinity allows"
	case upstream.NoFreeDevices.In(message) && oldPodHas(len(r.placed), claimsDevices):
		lock.held = "a device"
	default:
		lock.held = r.shortResource(usable, requests, message)
		if lock.held == string(corev1.ResourceCPU) || lock.held == string(corev1.ResourceMemory) {
			lock.otherwise = "Or make room for the surge: lower the requests of these or other pods, or add capacity."
		}
	}
	return lock
}

// shortResource names a resource that the scheduler misses, and that a node with an old pod lacks, or returns "".
func (r surge) shortResource(usable room, requests corev1.ResourceList, message string) string {
	if !upstream.Insufficient.In(message) && !upstream.TooManyPods.In(message) {
		return ""
	}
	names := quota.ResourceNames(requests)
	slices.Sort(names)
	for _, name := range names {
		lacks := func(old *corev1.Pod) bool {
			free, request := usable[old.Spec.NodeName], requests[name]
			return free != nil && request.Cmp(free[name]) > 0
		}
		if !slices.ContainsFunc(r.old, lacks) {
			continue
		}
		if name == corev1.ResourcePods {
			return "a place among its node's pods"
		}
		return string(name)
	}
	return ""
}

// sharedClaim finds a claim that allows one user, and that the only replica is to take over from its predecessor.
func (r surge) sharedClaim(pod *corev1.Pod, mode corev1.PersistentVolumeAccessMode) deadlock {
	if r.workload.Desired != 1 || !observe.IsNodeReady(r.state.Node(r.old[0].Spec.NodeName)) {
		return deadlock{}
	}
	for _, claim := range claimsWithMode(r.state, pod.Namespace, &pod.Spec, mode) {
		if slices.Contains(claimsOf(r.old[0]), claim.Name) {
			return deadlock{held: fmt.Sprintf("the %s claim %s", mode, claim.Name)}
		}
	}
	return deadlock{}
}

// overQuota finds a ResourceQuota that has room for the new pods, but not for old ones beside them.
func (r surge) overQuota(refusal string) deadlock {
	excess, exceeded := upstream.ExcessOverQuota(refusal)
	if !exceeded {
		return deadlock{}
	}
	free := quota.Subtract(excess.Limited, excess.Used)
	for _, pod := range r.workload.Pods {
		usage, _ := quotacore.PodUsageFunc(pod, clock.RealClock{}) // it fails only for what is no pod
		if pod.DeletionTimestamp == nil {
			free = quota.Add(free, usage)
		}
	}
	if timesIn(free, excess.Requested) < int64(r.wanted) {
		return deadlock{}
	}
	return deadlock{held: "room in the ResourceQuota", otherwise: "Or raise the quota, which makes room for the surge."}
}

func (r surge) remedy(lock deadlock) Remedy {
	waits := fmt.Sprintf("The new pod waits for %s, which an old pod keeps until the new one is ready. ", lock.held)
	remedy := Remedy{Command: Command{Verb: "patch", Object: r.workload.Object}}
	deployment, isDeployment := r.workload.Source.(*appsv1.Deployment)
	switch {
	case !isDeployment:
		remedy.Advice = waits + "Roll with maxSurge: 0 and maxUnavailable: 1, " +
			"which leaves one node at a time without its pod. Set that in the manifest, or run:"
		remedy.Command.Flags = patchDaemonSurge
	case r.wanted == 1:
		remedy.Advice = waits + "Set strategy.type to Recreate, or maxSurge: 0 with maxUnavailable: 1. " +
			"Either costs a short outage on each update. Set it in the manifest, or run:"
		remedy.Command.Flags = patchToRecreate
	case lock.needsAllGone || deploymentutil.MaxUnavailable(*deployment) > 0:
		remedy.Advice = waits + "One pod fewer does not make room. " +
			"Set strategy.type to Recreate, which costs an outage on each update. Set it in the manifest, or run:"
		remedy.Command.Flags = patchToRecreate
	default:
		remedy.Advice = waits + "Roll with maxSurge: 0 and maxUnavailable: 1, which runs one pod short, " +
			"where Recreate would stop them all. Set that in the manifest, or run:"
		remedy.Command.Flags = patchToNoSurge
	}
	remedy.Alternative = lock.otherwise
	return remedy.By(measure.StopOldPodsFirst{Workload: r.workload.Object})
}

// hasStartingPod reports whether one of w's new pods has its node and is not ready yet, which is what holds it up.
func hasStartingPod(s *observe.State, w *observe.Workload, except *corev1.Pod) bool {
	return slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool {
		return pod != except && holdsNode(pod) && !kube.IsServing(pod) && !isOutdated(s, w, pod)
	})
}

func sharesHostPort(old, pod *corev1.Pod) bool {
	return slices.ContainsFunc(schedulerutil.GetHostPorts(old), func(held corev1.ContainerPort) bool {
		return slices.ContainsFunc(schedulerutil.GetHostPorts(pod), func(port corev1.ContainerPort) bool {
			return port.HostPort == held.HostPort && port.Protocol == held.Protocol
		})
	})
}

// termsAgainst returns the terms of pod's required anti-affinity that select another pod of its namespace.
func termsAgainst(pod, other *corev1.Pod) []corev1.PodAffinityTerm {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	terms := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	return kube.Filter(terms, func(term corev1.PodAffinityTerm) bool {
		return term.LabelSelector != nil && kube.SelectorMatches(term.LabelSelector, other.Labels)
	})
}

func keepApart(a, b *corev1.Pod) bool { return len(termsAgainst(a, b))+len(termsAgainst(b, a)) > 0 }

// placesApart returns how many pods like pod its anti-affinity allows where the workload's pods are now.
func (r surge) placesApart(pod *corev1.Pod) int {
	places := len(r.placed)
	for _, term := range termsAgainst(pod, pod) {
		domains := sets.New[string]()
		for _, placed := range r.placed {
			if node := r.state.Node(placed.Spec.NodeName); node != nil {
				domains.Insert(node.Labels[term.TopologyKey])
			}
		}
		places = min(places, domains.Len())
	}
	return places
}

func claimsDevices(old, _ *corev1.Pod) bool { return len(old.Spec.ResourceClaims) > 0 }
