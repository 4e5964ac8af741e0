// Package v1alpha1 has the older version of Cache, which is served through the conversion webhook.
package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "github.com/kubedry/kubedry/e2e/testoperator/api/v1"
)

// AddToScheme registers this package's kind.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(schema.GroupVersion{Group: v1.GroupVersion.Group, Version: "v1alpha1"}, &Cache{})
}

// Cache is a v1.Cache that has a size in place of replicas.
type Cache struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   CacheSpec      `json:"spec"`
	Status v1.CacheStatus `json:"status,omitzero"`
}

// CacheSpec is what a Cache should be.
type CacheSpec struct {
	Size        *int32 `json:"size,omitempty"`
	v1.Settings `json:",inline"`
}

// ConvertTo implements conversion.Convertible.
func (c *Cache) ConvertTo(hub conversion.Hub) error {
	stored := hub.(*v1.Cache)
	stored.ObjectMeta = c.ObjectMeta
	stored.Spec = v1.CacheSpec{Replicas: c.Spec.Size, Settings: c.Spec.Settings}
	stored.Status = c.Status
	return nil
}

// ConvertFrom implements conversion.Convertible.
func (c *Cache) ConvertFrom(hub conversion.Hub) error {
	stored := hub.(*v1.Cache)
	c.ObjectMeta = stored.ObjectMeta
	c.Spec = CacheSpec{Size: stored.Spec.Replicas, Settings: stored.Spec.Settings}
	c.Status = stored.Status
	return nil
}

// DeepCopyObject implements runtime.Object.
func (c *Cache) DeepCopyObject() runtime.Object {
	out := *c
	c.DeepCopyInto(&out.ObjectMeta)
	if c.Spec.Size != nil {
		out.Spec.Size = new(*c.Spec.Size)
	}
	out.Status.Conditions = slices.Clone(c.Status.Conditions)
	return &out
}
