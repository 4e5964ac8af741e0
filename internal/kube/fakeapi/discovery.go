package fakeapi

import (
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/release"
)

// resource is one of those that the server serves.
type resource struct {
	schema.GroupVersionKind
	namespaced bool
}

func (r resource) kind() kube.Kind { return kube.Kind(r.GroupKind()) }

func (r resource) groupResource() schema.GroupResource {
	plural, _ := meta.UnsafeGuessKindToResource(r.GroupVersionKind)
	return plural.GroupResource()
}

// resources has the kinds that an observer watches, and a few that tests write.
var resources = slices.Concat(
	resourcesOf("v1", false, "Namespace", "Node", "PersistentVolume"),
	resourcesOf("v1", true, "ConfigMap", "Event", "PersistentVolumeClaim", "Pod", "ReplicationController",
		"ResourceQuota", "Secret", "Service", "ServiceAccount"),
	resourcesOf("apps/v1", true, "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"),
	resourcesOf("batch/v1", true, "CronJob", "Job"),
	resourcesOf("autoscaling/v2", true, "HorizontalPodAutoscaler"),
	resourcesOf("discovery.k8s.io/v1", true, "EndpointSlice"),
	resourcesOf("storage.k8s.io/v1", false, "StorageClass"),
	resourcesOf("policy/v1", true, "PodDisruptionBudget"),
	resourcesOf("apiregistration.k8s.io/v1", false, "APIService"),
	resourcesOf("networking.k8s.io/v1", true, "Ingress", "NetworkPolicy"),
	resourcesOf("networking.k8s.io/v1", false, "IngressClass"),
	resourcesOf("rbac.authorization.k8s.io/v1", false, "ClusterRole", "ClusterRoleBinding"),
	resourcesOf("rbac.authorization.k8s.io/v1", true, "Role", "RoleBinding"),
	resourcesOf("admissionregistration.k8s.io/v1", false,
		"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
)

func resourcesOf(apiVersion string, namespaced bool, kinds ...string) []resource {
	var all []resource
	for _, kind := range kinds {
		all = append(all, resource{schema.FromAPIVersionAndKind(apiVersion, kind), namespaced})
	}
	return all
}

func resourceOfKind(kind string) resource {
	i := slices.IndexFunc(resources, func(r resource) bool { return r.Kind == kind })
	if i < 0 {
		panic("fakeapi does not serve the kind " + kind)
	}
	return resources[i]
}

// discover answers a request that is for no resource.
func discover(path string) (any, error) {
	switch path {
	case "/version":
		return map[string]string{"gitVersion": release.Embedded}, nil
	case "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}, nil
	case "/apis":
		return apiGroups(), nil
	}
	apiVersion := strings.TrimPrefix(strings.TrimPrefix(path, "/apis/"), "/api/")
	list := metav1.APIResourceList{GroupVersion: apiVersion}
	for _, r := range resources {
		if r.GroupVersion().String() == apiVersion {
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name:       r.groupResource().Resource,
				Kind:       r.Kind,
				Namespaced: r.namespaced,
				Verbs:      []string{"create", "delete", "get", "list", "patch", "update", "watch"},
			})
		}
	}
	if len(list.APIResources) == 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, path)
	}
	if apiVersion == "v1" {
		eviction := metav1.APIResource{Name: "pods/eviction", Group: "policy", Version: "v1", Kind: "Eviction"}
		list.APIResources = append(list.APIResources, eviction)
	}
	return list, nil
}

func apiGroups() metav1.APIGroupList {
	var list metav1.APIGroupList
	listed := sets.New("")
	for _, r := range resources {
		if listed.Has(r.Group) {
			continue
		}
		listed.Insert(r.Group)
		versions := []metav1.GroupVersionForDiscovery{{GroupVersion: r.GroupVersion().String(), Version: r.Version}}
		group := metav1.APIGroup{Name: r.Group, Versions: versions, PreferredVersion: versions[0]}
		list.Groups = append(list.Groups, group)
	}
	return list
}
