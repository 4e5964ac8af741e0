package graph

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/drivers"
	"github.com/kubedry/kubedry/internal/report"
)

// namespaceWide has the kinds that bear on every pod of their namespace, though no pod names them.
var namespaceWide = []kube.Kind{
	kube.KindResourceQuota, kube.KindLimitRange, kube.KindNetworkPolicy, kube.KindRole, kube.KindRoleBinding,
}

// Reach is how far a change can have effects. It answers two questions. Affected is narrow, and says whose
// troubles may be blamed on the change. MayBlock is wide, and says whose next pod is worth trying.
type Reach struct {
	before, after *observe.State
	history       *observe.History
	written       sets.Set[kube.Ref]
	// writtenIn has the namespaces that were written or written in.
	// governed has those of them where the write bears on every pod.
	writtenIn, governed sets.Set[string]
	// evictedIn has the namespaces in which pods were evicted, and have been replaced.
	evictedIn sets.Set[string]
	// nodes has the nodes that were written, or that have lost a driver.
	nodes sets.Set[string]
	// clusterWide is set if a cluster-scoped object other than a Node or a Namespace was written,
	// or if a driver has lost its controller.
	clusterWide bool
}

// NewReach returns the reach of the changes that were made between two states.
func NewReach(changes []report.Change, before, after *observe.State, history *observe.History) *Reach {
	r := &Reach{
		before:    before,
		after:     after,
		history:   history,
		written:   sets.New[kube.Ref](),
		writtenIn: sets.New[string](),
		governed:  sets.New[string](),
		evictedIn: sets.New[string](),
		nodes:     sets.New[string](),
	}
	for _, change := range changes {
		object := change.Object
		r.written.Insert(object)
		switch {
		case object.Is(kube.KindNode):
			r.nodes.Insert(object.Name)
		case object.Is(kube.KindNamespace):
			r.writtenIn.Insert(object.Name)
			r.governed.Insert(object.Name)
		case change.Action == report.Evicted && r.wasReplaced(object):
			r.evictedIn.Insert(object.Namespace)
		case object.Namespace == "":
			r.clusterWide = true
		case object.Is(namespaceWide...):
			r.writtenIn.Insert(object.Namespace)
			r.governed.Insert(object.Namespace)
		default:
			r.writtenIn.Insert(object.Namespace)
		}
	}
	r.addDrivers()
	return r
}

// wasReplaced reports whether the workload of a pod from before the change has as many ready pods as it had then.
func (r *Reach) wasReplaced(ref kube.Ref) bool {
	pod := observe.Find(r.before.Pods, ref.Namespace, ref.Name)
	if pod == nil {
		return false
	}
	workload := r.before.WorkloadOf(pod)
	old, now := r.before.Workload(workload), r.after.Workload(workload)
	return old != nil && now != nil && now.Ready >= old.Ready
}

// addDrivers adds the nodes that have lost a plugin, everything if a driver's controller is lost, and the namespaces
// that have a volume whose driver is given a Secret that was written.
func (r *Reach) addDrivers() {
	if len(r.history.Ended) > 0 {
		for _, lost := range LostDrivers(r.before, r.after, nil) {
			if lost.Part.IsPerNode() {
				r.nodes = r.nodes.Union(lost.Nodes)
			} else {
				r.clusterWide = true
			}
		}
	}
	for _, pv := range r.after.PVs {
		for _, secret := range drivers.MountSecrets(drivers.SourceOf(pv)) {
			if pv.Spec.ClaimRef != nil && r.written.Has(kube.KindSecret.Named(secret.Namespace, secret.Name)) {
				r.writtenIn.Insert(pv.Spec.ClaimRef.Namespace)
			}
		}
	}
}

// Affected returns the objects whose troubles trace to the change: those that it wrote, the workloads
// that use those or lost pods to them, and the Services and autoscalers in front of these workloads.
func (r *Reach) Affected() sets.Set[kube.Ref] {
	affected := r.written.Clone()
	for workload, ended := range r.history.Ended {
		if slices.ContainsFunc(ended, r.wrotePodOrNode) {
			affected.Insert(workload)
		}
	}
	for _, s := range []*observe.State{r.before, r.after} {
		for _, hpa := range s.HPAs {
			ref, target := kube.KindHorizontalPodAutoscaler.Of(hpa), kube.ScaleTarget(hpa)
			if r.written.HasAny(ref, target) {
				affected.Insert(ref, target)
			}
		}
		for _, w := range s.Workloads {
			if !affected.Has(w.Object) && !r.governed.Has(w.Object.Namespace) && !Uses(w, r.written.Has) {
				continue
			}
			affected.Insert(w.Object, TopOwner(w))
			for _, service := range ServicesOf(s, w) {
				affected.Insert(kube.KindService.Of(service))
			}
		}
	}
	return affected
}

func (r *Reach) wrotePodOrNode(event observe.PodEvent) bool {
	return r.written.Has(kube.KindPod.Of(event.Pod)) || r.WroteNodeOf(event.Pod)
}

// WroteNodeOf reports whether the change wrote the node that pod is on, or took a driver from it.
func (r *Reach) WroteNodeOf(pod *corev1.Pod) bool { return r.nodes.Has(pod.Spec.NodeName) }

// WroteWhatIsNamedIn reports whether the change wrote an object that a pod spec in namespace names.
func (r *Reach) WroteWhatIsNamedIn(spec *corev1.PodSpec, namespace string) bool {
	return specNames(spec, namespace, r.written.Has)
}

// MayBlock reports whether the change wrote near enough to a workload or a CronJob to keep its next pod from
// starting: in its namespace, or to the node of pod. pod is nil for a CronJob, whose next pod may go to any node.
// A pod that has only moved bears on its own workload, and on the neighbours that must be near other pods.
func (r *Reach) MayBlock(owner kube.Ref, pod *corev1.Pod) bool {
	if r.writtenIn.Has(owner.Namespace) {
		return true
	}
	if pod == nil {
		return len(r.nodes) > 0
	}
	followsMove := len(r.history.Ended[owner]) > 0 || HasRequiredAffinity(&pod.Spec)
	return r.WroteNodeOf(pod) || r.evictedIn.Has(owner.Namespace) && followsMove
}

// HasRequiredAffinity reports whether a pod can go only where certain other pods are.
func HasRequiredAffinity(spec *corev1.PodSpec) bool {
	affinity := ptr.Deref(spec.Affinity, corev1.Affinity{}).PodAffinity
	return affinity != nil && len(affinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
}

// Namespaces returns the namespaces in which the change may block any workload.
func (r *Reach) Namespaces() []string { return sets.List(r.writtenIn) }

// Nodes returns the nodes that the change wrote, or took a driver from.
func (r *Reach) Nodes() []string { return sets.List(r.nodes) }

// MayBlockAll reports whether the change could keep any pod of the cluster from starting: it wrote a
// cluster-scoped object, or it touched one of the workloads behind admission webhooks.
func (r *Reach) MayBlockAll(webhookBackends sets.Set[kube.Ref]) bool {
	for backend := range webhookBackends {
		if r.writtenIn.Has(backend.Namespace) || len(r.history.Ended[backend]) > 0 {
			return true
		}
	}
	return r.clusterWide
}

// WebhookBackends returns the workloads that admission webhooks call, before the change or after it.
func (r *Reach) WebhookBackends(webhooks []kube.Webhook) sets.Set[kube.Ref] {
	backends := sets.New[kube.Ref]()
	for _, webhook := range webhooks {
		called := webhook.Client.Service
		if called == nil {
			continue
		}
		for _, s := range []*observe.State{r.before, r.after} {
			for _, pod := range s.Selected(observe.Find(s.Services, called.Namespace, called.Name)) {
				backends.Insert(s.WorkloadOf(pod))
			}
		}
	}
	return backends
}
