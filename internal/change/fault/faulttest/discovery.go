package faulttest

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// servedGroups has the kinds that the server knows, by API version.
var servedGroups = map[string]struct{ namespaced, clusterScoped string }{
	"v1":                              {"Pod Service ConfigMap Secret ServiceAccount ResourceQuota", "Node Namespace"},
	"apps/v1":                         {"Deployment StatefulSet DaemonSet", ""},
	"autoscaling/v2":                  {"HorizontalPodAutoscaler", ""},
	"policy/v1":                       {"PodDisruptionBudget", ""},
	"discovery.k8s.io/v1":             {"EndpointSlice", ""},
	"networking.k8s.io/v1":            {"NetworkPolicy", ""},
	"rbac.authorization.k8s.io/v1":    {"Role RoleBinding", "ClusterRole"},
	"authorization.k8s.io/v1":         {"", "SubjectAccessReview"},
	"admissionregistration.k8s.io/v1": {"", "ValidatingWebhookConfiguration"},
}

type servedType struct {
	kind       schema.GroupVersionKind
	namespaced bool
}

func (t servedType) resource() string {
	plural, _ := meta.UnsafeGuessKindToResource(t.kind)
	return plural.Resource
}

func typesOf(apiVersion string) []servedType {
	var types []servedType
	for kind := range strings.FieldsSeq(servedGroups[apiVersion].namespaced) {
		types = append(types, servedType{kind: schema.FromAPIVersionAndKind(apiVersion, kind), namespaced: true})
	}
	for kind := range strings.FieldsSeq(servedGroups[apiVersion].clusterScoped) {
		types = append(types, servedType{kind: schema.FromAPIVersionAndKind(apiVersion, kind)})
	}
	return types
}

func typeOf(group, resource string) (servedType, error) {
	for apiVersion := range servedGroups {
		for _, t := range typesOf(apiVersion) {
			if t.kind.Group == group && t.resource() == resource {
				return t, nil
			}
		}
	}
	return servedType{}, apierrors.NewNotFound(schema.GroupResource{Group: group, Resource: resource}, "")
}

// discover serves the paths of unaggregated discovery.
func discover(path string) (any, error) {
	switch path {
	case "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}, nil
	case "/apis":
		return groupList(), nil
	}
	_, apiVersion, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	list := metav1.APIResourceList{GroupVersion: apiVersion}
	for _, t := range typesOf(apiVersion) {
		resource := metav1.APIResource{Name: t.resource(), Kind: t.kind.Kind, Namespaced: t.namespaced}
		list.APIResources = append(list.APIResources, resource)
	}
	if len(list.APIResources) == 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, path)
	}
	return list, nil
}

func groupList() metav1.APIGroupList {
	var list metav1.APIGroupList
	for apiVersion := range servedGroups {
		if group, version, ok := strings.Cut(apiVersion, "/"); ok {
			versions := []metav1.GroupVersionForDiscovery{{GroupVersion: apiVersion, Version: version}}
			list.Groups = append(list.Groups, metav1.APIGroup{Name: group, Versions: versions})
		}
	}
	return list
}
