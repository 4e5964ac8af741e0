// Package v1 has the version of Cache that is stored.
package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "test.kubedry.dev", Version: "v1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(GroupVersion, &Cache{}, &CacheList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
}

// Cache asks for a StatefulSet and a headless Service of its own name.
type Cache struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   CacheSpec   `json:"spec"`
	Status CacheStatus `json:"status,omitzero"`
}

// CacheSpec is what a Cache should be.
type CacheSpec struct {
	Replicas *int32 `json:"replicas,omitempty"`
	Settings `json:",inline"`
}

// Settings is the part of the spec that is the same in every version.
type Settings struct {
	Image string `json:"image,omitempty"`
	// MountSecret names a Secret that the pods mount. The operator does not check that it exists.
	MountSecret string `json:"mountSecret,omitempty"`
	// PasswordSecret names a Secret that the operator reads before it writes the StatefulSet.
	PasswordSecret string `json:"passwordSecret,omitempty"`
	// Database is a host and port that the operator must reach before the Cache is ready.
	Database string `json:"database,omitempty"`
	// Delay is how long the operator waits before it acts on a new generation.
	Delay metav1.Duration `json:"delay,omitzero"`
}

// CacheStatus is what the operator last saw of a Cache.
type CacheStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	ReadyReplicas      int32              `json:"readyReplicas,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// CacheList is a list of Caches.
type CacheList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Cache `json:"items"`
}

// Hub marks this as the version that the others convert to and from.
func (*Cache) Hub() {}

// DeepCopy returns a copy that shares no memory with c.
func (c *Cache) DeepCopy() *Cache {
	out := *c
	c.DeepCopyInto(&out.ObjectMeta)
	if c.Spec.Replicas != nil {
		out.Spec.Replicas = new(*c.Spec.Replicas)
	}
	out.Status.Conditions = slices.Clone(c.Status.Conditions)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (c *Cache) DeepCopyObject() runtime.Object { return c.DeepCopy() }

// DeepCopyObject implements runtime.Object.
func (l *CacheList) DeepCopyObject() runtime.Object {
	out := &CacheList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		out.Items = append(out.Items, *item.DeepCopy())
	}
	return out
}
