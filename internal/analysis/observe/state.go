// Package observe turns a cluster's watches into states and a history. It knows
// only the Kubernetes API, so it sees a twin as it would a real cluster.
package observe

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strings"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/kubedry/kubedry/internal/analysis/upstream"
	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/rbac"
	"github.com/kubedry/kubedry/internal/kube/standins"
)

// State is a cluster at one moment. Its objects are shared, and must not be changed.
type State struct {
	At          time.Time
	Workloads   []*Workload
	Pods        []*corev1.Pod
	Nodes       []*corev1.Node
	Namespaces  []*corev1.Namespace
	ReplicaSets []*appsv1.ReplicaSet
	CronJobs    []*batchv1.CronJob
	Services    []*corev1.Service
	HPAs        []*autoscalingv2.HorizontalPodAutoscaler
	PDBs        []*policyv1.PodDisruptionBudget
	PVCs        []*corev1.PersistentVolumeClaim
	PVs         []*corev1.PersistentVolume
	APIServices []*apiregistrationv1.APIService

	// These show who depends on whom. A real cluster may hide any of them from the user.
	EndpointSlices     []*discoveryv1.EndpointSlice
	NetworkPolicies    []*networkingv1.NetworkPolicy
	Ingresses          []*networkingv1.Ingress
	IngressClasses     []*networkingv1.IngressClass
	ConfigMaps         []*corev1.ConfigMap
	Secrets            []*corev1.Secret
	ServiceAccounts    []*corev1.ServiceAccount
	MutatingWebhooks   []*admissionregistrationv1.MutatingWebhookConfiguration
	ValidatingWebhooks []*admissionregistrationv1.ValidatingWebhookConfiguration
	RBAC               rbac.Objects
	// Routing has the custom resources of the kinds that routes depend on, such as those of Gateway API.
	Routing []*unstructured.Unstructured

	// leftOut is set if the state is of a slice of a cluster.
	leftOut   *leftout.Expanded
	workloads map[kube.Ref]*Workload
	warnings  map[types.UID][]*corev1.Event
	owners    owners
}

// NewState sorts objects into a state. Kinds that it has no use for are ignored.
func NewState(at time.Time, objects iter.Seq[metav1.Object]) *State {
	s := &State{
		At:        at,
		workloads: map[kube.Ref]*Workload{},
		warnings:  map[types.UID][]*corev1.Event{},
		owners:    owners{},
	}
	for _, object := range slices.SortedFunc(objects, byName) {
		s.add(object)
	}
	for _, pod := range s.Pods {
		owner := s.owners.workloadOf(pod)
		if s.workloads[owner] == nil && owner.Is(kube.KindPod) {
			s.addWorkload(barePod(pod))
		}
		if w := s.workloads[owner]; w != nil {
			w.add(pod)
		}
	}
	slices.SortFunc(s.Workloads, func(a, b *Workload) int { return a.Object.Compare(b.Object) })
	return s
}

func byName(a, b metav1.Object) int {
	if order := strings.Compare(a.GetNamespace(), b.GetNamespace()); order != 0 {
		return order
	}
	return strings.Compare(a.GetName(), b.GetName())
}

func (s *State) add(object metav1.Object) {
	switch o := object.(type) {
	case *corev1.Pod:
		s.Pods = append(s.Pods, o)
	case *corev1.Node:
		s.Nodes = append(s.Nodes, o)
	case *corev1.Namespace:
		s.Namespaces = append(s.Namespaces, o)
	case *appsv1.ReplicaSet:
		s.ReplicaSets = append(s.ReplicaSets, o)
		s.owners.learn(o)
	case *batchv1.CronJob:
		s.CronJobs = append(s.CronJobs, o)
	case *corev1.Service:
		s.Services = append(s.Services, o)
	case *autoscalingv2.HorizontalPodAutoscaler:
		s.HPAs = append(s.HPAs, o)
	case *policyv1.PodDisruptionBudget:
		s.PDBs = append(s.PDBs, o)
	case *corev1.PersistentVolumeClaim:
		s.PVCs = append(s.PVCs, o)
	case *corev1.PersistentVolume:
		s.PVs = append(s.PVs, o)
	case *apiregistrationv1.APIService:
		s.APIServices = append(s.APIServices, o)
	case *corev1.Event:
		if explains(o) {
			s.warnings[o.InvolvedObject.UID] = append(s.warnings[o.InvolvedObject.UID], o)
		}
	default:
		s.addForDependencies(object)
	}
	if w := workloadFrom(object); w != nil {
		s.addWorkload(w)
	}
}

func (s *State) addForDependencies(object metav1.Object) {
	switch o := object.(type) {
	case *discoveryv1.EndpointSlice:
		s.EndpointSlices = append(s.EndpointSlices, o)
	case *networkingv1.NetworkPolicy:
		s.NetworkPolicies = append(s.NetworkPolicies, o)
	case *networkingv1.Ingress:
		s.Ingresses = append(s.Ingresses, o)
	case *networkingv1.IngressClass:
		s.IngressClasses = append(s.IngressClasses, o)
	case *corev1.ConfigMap:
		s.ConfigMaps = append(s.ConfigMaps, o)
	case *corev1.Secret:
		s.Secrets = append(s.Secrets, o)
	case *corev1.ServiceAccount:
		s.ServiceAccounts = append(s.ServiceAccounts, o)
	case *admissionregistrationv1.MutatingWebhookConfiguration:
		s.MutatingWebhooks = append(s.MutatingWebhooks, o)
	case *admissionregistrationv1.ValidatingWebhookConfiguration:
		s.ValidatingWebhooks = append(s.ValidatingWebhooks, o)
	case *rbacv1.Role:
		s.RBAC.Roles = append(s.RBAC.Roles, o)
	case *rbacv1.RoleBinding:
		s.RBAC.RoleBindings = append(s.RBAC.RoleBindings, o)
	case *rbacv1.ClusterRole:
		s.RBAC.ClusterRoles = append(s.RBAC.ClusterRoles, o)
	case *rbacv1.ClusterRoleBinding:
		s.RBAC.ClusterRoleBindings = append(s.RBAC.ClusterRoleBindings, o)
	case *unstructured.Unstructured:
		if isRouting(o) {
			s.Routing = append(s.Routing, o)
		}
	}
}

func (s *State) addWorkload(w *Workload) {
	s.Workloads = append(s.Workloads, w)
	s.workloads[w.Object] = w
}

// tellingReasons has the reasons of the Normal events that say why something is wrong.
var tellingReasons = []string{
	upstream.ReasonKilling, upstream.ReasonFailedBinding, upstream.ReasonPreempted, upstream.ReasonExternalProvisioning,
	standins.ReasonNoScaleUp, standins.ReasonScaleUpUnknown,
}

// explains reports whether an event says why something is wrong.
func explains(e *corev1.Event) bool {
	return e.Type == corev1.EventTypeWarning || slices.Contains(tellingReasons, e.Reason)
}

// deletionPatience is how long past its grace period an object may stay.
const deletionPatience = time.Minute

// Overdue reports whether an object is Terminating, and should have gone by now.
func (s *State) Overdue(object metav1.Object) bool {
	deadline := object.GetDeletionTimestamp()
	return deadline != nil && s.At.Sub(deadline.Time) >= deletionPatience
}

// Workload returns the workload of that name, or nil.
func (s *State) Workload(object kube.Ref) *Workload { return s.workloads[object] }

// WorkloadsIn returns the workloads of one namespace.
func (s *State) WorkloadsIn(namespace string) []*Workload {
	from := sort.Search(len(s.Workloads), func(i int) bool { return s.Workloads[i].Object.Namespace >= namespace })
	to := sort.Search(len(s.Workloads), func(i int) bool { return s.Workloads[i].Object.Namespace > namespace })
	return s.Workloads[from:to:to]
}

// WorkloadsOf returns the workloads that name an object among their owners.
func (s *State) WorkloadsOf(owner metav1.Object) []*Workload {
	isIt := func(reference metav1.OwnerReference) bool { return reference.UID == owner.GetUID() }
	return kube.Filter(s.Workloads, func(w *Workload) bool {
		return slices.ContainsFunc(w.Source.GetOwnerReferences(), isIt)
	})
}

// HasUnfinishedWorkloadOf reports whether one of WorkloadsOf has yet to be rolled out, and does not wait by design.
func (s *State) HasUnfinishedWorkloadOf(owner metav1.Object) bool {
	return slices.ContainsFunc(s.WorkloadsOf(owner), func(w *Workload) bool { return !w.RolledOut && w.Held == "" })
}

// Webhooks returns the mutating and the validating admission webhooks.
func (s *State) Webhooks() []kube.Webhook {
	return slices.Concat(kube.WebhooksOf(s.MutatingWebhooks), kube.WebhooksOf(s.ValidatingWebhooks))
}

// Node returns the node of that name, or nil.
func (s *State) Node(name string) *corev1.Node { return Find(s.Nodes, "", name) }

// WorkloadOf names the workload that pod belongs to, which is the pod itself if it has no controller.
func (s *State) WorkloadOf(pod *corev1.Pod) kube.Ref { return s.owners.workloadOf(pod) }

// Selected returns the pods that service selects. A nil service selects none.
func (s *State) Selected(service *corev1.Service) []*corev1.Pod {
	if service == nil {
		return nil
	}
	return kube.Filter(InNamespace(s.Pods, service.Namespace), func(pod *corev1.Pod) bool {
		return kube.ServiceSelects(service, pod.Labels)
	})
}

// Warning returns the latest of an object's explaining events that match, or nil.
func (s *State) Warning(about types.UID, match func(*corev1.Event) bool) *corev1.Event {
	var latest *corev1.Event
	for _, e := range s.warnings[about] {
		if match(e) && (latest == nil || !LastSeen(e).Before(LastSeen(latest))) {
			latest = e
		}
	}
	if latest == nil {
		return nil
	}
	return withoutCredentials(latest, Find(s.Pods, latest.InvolvedObject.Namespace, latest.InvolvedObject.Name))
}

// LastSeen returns when an event last happened.
func LastSeen(e *corev1.Event) time.Time {
	if e.LastTimestamp.IsZero() {
		return e.EventTime.Time
	}
	return e.LastTimestamp.Time
}

// Find returns the object of that namespace and name in one of a state's lists, or nil.
func Find[T any, P interface {
	*T
	metav1.Object
}](list []P, namespace, name string) P {
	i, found := slices.BinarySearchFunc(list, name, func(o P, name string) int {
		return cmp.Or(cmp.Compare(o.GetNamespace(), namespace), cmp.Compare(o.GetName(), name))
	})
	if !found {
		return nil
	}
	return list[i]
}

// InNamespace returns the objects of one namespace in one of a state's lists.
func InNamespace[P metav1.Object](list []P, namespace string) []P {
	from := sort.Search(len(list), func(i int) bool { return list[i].GetNamespace() >= namespace })
	to := sort.Search(len(list), func(i int) bool { return list[i].GetNamespace() > namespace })
	return list[from:to:to]
}
