package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	rbaclisters "k8s.io/client-go/listers/rbac/v1"
	"k8s.io/client-go/tools/cache"
)

// Objects is a cluster's RBAC at one moment, as plain data.
type Objects struct {
	Roles               []*rbacv1.Role               `json:",omitempty"`
	RoleBindings        []*rbacv1.RoleBinding        `json:",omitempty"`
	ClusterRoles        []*rbacv1.ClusterRole        `json:",omitempty"`
	ClusterRoleBindings []*rbacv1.ClusterRoleBinding `json:",omitempty"`
}

// Watch adds RBAC to factory, which the caller starts. It returns a function that lists the current objects.
func Watch(factory informers.SharedInformerFactory) func() Objects {
	v1 := factory.Rbac().V1()
	roles, roleBindings := v1.Roles().Lister(), v1.RoleBindings().Lister()
	clusterRoles, clusterRoleBindings := v1.ClusterRoles().Lister(), v1.ClusterRoleBindings().Lister()
	return func() Objects {
		var o Objects
		// A lister never fails.
		o.Roles, _ = roles.List(labels.Everything())
		o.RoleBindings, _ = roleBindings.List(labels.Everything())
		o.ClusterRoles, _ = clusterRoles.List(labels.Everything())
		o.ClusterRoleBindings, _ = clusterRoleBindings.List(labels.Everything())
		return o
	}
}

// Permissions resolves what the objects allow.
func (o Objects) Permissions() Permissions {
	return permissionsOf(
		rbaclisters.NewRoleLister(indexed(o.Roles)),
		rbaclisters.NewRoleBindingLister(indexed(o.RoleBindings)),
		rbaclisters.NewClusterRoleLister(indexed(o.ClusterRoles)),
		rbaclisters.NewClusterRoleBindingLister(indexed(o.ClusterRoleBindings)),
	)
}

func indexed[T any](objects []T) cache.Indexer {
	byNamespace := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, byNamespace)
	for _, object := range objects {
		_ = indexer.Add(object) // this fails only for a value that has no metadata
	}
	return indexer
}
