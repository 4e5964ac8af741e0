package slice

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubedry/kubedry/internal/analysis/graph"
	"github.com/kubedry/kubedry/internal/analysis/observe"
	"github.com/kubedry/kubedry/internal/analysis/traffic"
	"github.com/kubedry/kubedry/internal/cluster/assumptions"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/drivers"
)

// This file finds how parts depend on each other: by calls, and by naming another namespace.

func (x *index) linkCalls(state *observe.State, assumed assumptions.Dependencies) {
	links := traffic.NewLinks(state, assumed)
	for _, caller := range graph.AccountUsers(state) {
		from := x.partOfUser(caller)
		for _, dialled := range links.DialledBy(caller) {
			for _, service := range links.ServicesAt(caller.Object.Namespace, dialled) {
				if to := x.partOf(service); to != nil && to != from {
					from.callees, to.callers = appendNew(from.callees, to), appendNew(to.callers, from)
				}
			}
		}
		from.followsPods = from.followsPods || graph.HasRequiredAffinity(caller.Spec)
		if caller.Object.Is(kube.KindCronJob) {
			x.cronJobs = append(x.cronJobs, from)
		}
	}

	x.servicesUsing = map[string]*part{}
	// Only the objects that give names their meaning are kept for later.
	naming := asObjects(observe.InNamespace(state.ConfigMaps, metav1.NamespaceSystem))
	naming = slices.Concat(naming, asObjects(state.Services), asObjects(state.Namespaces))
	naming = append(naming, asObjects(observe.InNamespace(state.Pods, metav1.NamespaceSystem))...)
	x.names = traffic.NewLinks(observe.NewState(state.At, slices.Values(naming)), assumptions.Dependencies{})
	for _, service := range state.Services {
		for _, taken := range takenBy(service) {
			x.servicesUsing[taken] = x.partOf(kube.KindService.Of(service))
		}
	}
}

func asObjects[T metav1.Object](list []T) []metav1.Object {
	objects := make([]metav1.Object, len(list))
	for i, o := range list {
		objects[i] = o
	}
	return objects
}

// partOfUser returns the part of a workload. A custom resource that makes pods may itself not have been read.
func (x *index) partOfUser(u *graph.AccountUser) *part {
	if x.byRef[u.Object] == nil && len(u.Pods) > 0 {
		return x.partOf(kube.KindPod.Of(u.Pods[0]))
	}
	return x.partOf(u.Object)
}

// takenBy returns the cluster IPs and the node ports of a Service, which no other Service can have.
func takenBy(service *corev1.Service) []string {
	taken := kube.Filter(service.Spec.ClusterIPs, func(ip string) bool { return ip != corev1.ClusterIPNone })
	nodePorts := []int32{service.Spec.HealthCheckNodePort}
	for _, port := range service.Spec.Ports {
		nodePorts = append(nodePorts, port.NodePort)
	}
	for _, port := range nodePorts {
		if port != 0 {
			taken = append(taken, fmt.Sprint("node port ", port))
		}
	}
	return taken
}

func (x *index) linkNamespaces() {
	for _, o := range x.objects {
		own := o.part.namespace
		if own == nil {
			continue
		}
		for label, value := range o.labels {
			if other := x.namespaces[value]; strings.HasSuffix(label, "/namespace") && other != nil && other != own {
				own.related = appendNew(own.related, other.rest)
			}
		}
		for _, name := range namespacesNamedBy(o.value) {
			other := x.namespaces[name]
			own.grantsToAll = own.grantsToAll || name == allNamespaces
			if other == nil || other == own {
				continue
			}
			other.related = appendNew(other.related, o.part)
			if o.ref.Is(kube.KindRoleBinding) {
				own.grantsTo = appendNew(own.grantsTo, other)
			} else if o.ref.Group == kube.GatewayGroup {
				own.routedWith, other.routedWith = appendNew(own.routedWith, other), appendNew(other.routedWith, own)
			}
		}
	}
}

// allNamespaces is named by a RoleBinding for the ServiceAccounts of every namespace.
const allNamespaces = "*"

// namespacesNamedBy returns what may be names of namespaces in a RoleBinding, a volume or a custom resource.
func namespacesNamedBy(value metav1.Object) []string {
	var names []string
	switch value := value.(type) {
	case *rbacv1.RoleBinding:
		for _, subject := range value.Subjects {
			names = append(names, namespaceOf(subject))
		}
	case *corev1.PersistentVolume:
		for _, secret := range drivers.MountSecrets(drivers.SourceOf(value)) {
			names = append(names, secret.Namespace)
		}
	case *unstructured.Unstructured:
		names = StringsIn(value, "namespace")
	}
	return names
}

func namespaceOf(subject rbacv1.Subject) string {
	switch subject.Kind {
	case rbacv1.UserKind:
		namespace, _, _ := serviceaccount.SplitUsername(subject.Name)
		return namespace
	case rbacv1.GroupKind:
		if subject.Name == serviceaccount.AllServiceAccountsGroup || subject.Name == user.AllAuthenticated {
			return allNamespaces
		}
		return strings.TrimPrefix(subject.Name, serviceaccount.ServiceAccountGroupPrefix)
	}
	return subject.Namespace
}

// StringsIn returns the strings in those fields of a custom resource's spec whose names have a word, in any case.
func StringsIn(custom *unstructured.Unstructured, word string) []string {
	var found []string
	var visit func(value any, isWanted bool)
	visit = func(value any, isWanted bool) {
		switch value := value.(type) {
		case string:
			if isWanted {
				found = append(found, value)
			}
		case []any:
			for _, element := range value {
				visit(element, isWanted)
			}
		case map[string]any:
			for name, field := range value {
				visit(field, isWanted || strings.Contains(strings.ToLower(name), word))
			}
		}
	}
	visit(custom.Object["spec"], false)
	return found
}
