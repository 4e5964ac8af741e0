package restore

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// HasRBAC reports whether there is a role or a binding among objects.
func HasRBAC(objects []snapshot.Object) bool {
	return slices.ContainsFunc(objects, func(o snapshot.Object) bool { return o.Type.Group == rbacv1.GroupName })
}

// DefaultRBAC returns the roles and bindings that PostStartHook in
// k8s.io/kubernetes/pkg/registry/rbac/rest/storage_rbac.go creates in an empty cluster, without their managed fields.
// They depend on feature gates, so the API server's flags must have been applied.
func DefaultRBAC() []snapshot.Object {
	var objects []snapshot.Object
	add := func(kind, resource string, value snapshot.Value) {
		t := snapshot.Type{Group: rbacv1.GroupName, Version: "v1", Resource: resource, Kind: kind}
		t.Namespaced = value.GetNamespace() != ""
		value.GetObjectKind().SetGroupVersionKind(t.GroupVersionKind())
		rest.FillObjectMetaSystemFields(value)
		objects = append(objects, snapshot.Object{Type: t, Value: value})
	}
	for _, role := range slices.Concat(bootstrappolicy.ClusterRoles(), bootstrappolicy.ControllerRoles()) {
		add("ClusterRole", "clusterroles", &role)
	}
	bindings := slices.Concat(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings())
	for _, binding := range bindings {
		add("ClusterRoleBinding", "clusterrolebindings", &binding)
	}
	for _, roles := range bootstrappolicy.NamespaceRoles() {
		for _, role := range roles {
			add("Role", "roles", &role)
		}
	}
	for _, bindings := range bootstrappolicy.NamespaceRoleBindings() {
		for _, binding := range bindings {
			add("RoleBinding", "rolebindings", &binding)
		}
	}
	return objects
}
