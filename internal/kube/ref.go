package kube

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Ref identifies an object. Its JSON form is part of every report and record.
type Ref struct {
	// Group is the API group. It is empty for the core group.
	Group string `json:"group,omitempty"`
	Kind  string `json:"kind"`
	// Namespace is empty for a cluster-scoped object.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// RefOf names an object as its manifest does.
func RefOf(object *unstructured.Unstructured) Ref {
	return KindOf(object.GetAPIVersion(), object.GetKind()).Of(object)
}

// OwnerRef returns the object that an owner reference names, taking it to be in namespace.
func OwnerRef(namespace string, owner metav1.OwnerReference) Ref {
	return KindOf(owner.APIVersion, owner.Kind).Named(namespace, owner.Name)
}

// ControllerOf returns the controlling owner of object, taking it to be in the object's namespace.
// It returns the zero Ref if object has no controller.
func ControllerOf(object metav1.Object) Ref {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return Ref{}
	}
	return OwnerRef(object.GetNamespace(), *owner)
}

// GroupKind returns the object's kind with its API group.
func (r Ref) GroupKind() Kind { return Kind{Group: r.Group, Kind: r.Kind} }

// Is reports whether the object is of one of those kinds.
func (r Ref) Is(kinds ...Kind) bool { return slices.Contains(kinds, r.GroupKind()) }

// IsZero reports whether r names no object.
func (r Ref) IsZero() bool { return r == Ref{} }

// Path returns namespace/name, or the name alone for a cluster-scoped object.
func (r Ref) Path() string {
	if r.Namespace == "" {
		return r.Name
	}
	return r.Namespace + "/" + r.Name
}

// String returns the kind and the path, as in "Deployment shop/web".
func (r Ref) String() string { return strings.TrimSpace(r.GroupKind().String() + " " + r.Path()) }

// Compare orders objects by namespace, name, kind and group.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(
		cmp.Compare(r.Namespace, other.Namespace),
		cmp.Compare(r.Name, other.Name),
		cmp.Compare(r.Kind, other.Kind),
		cmp.Compare(r.Group, other.Group),
	)
}

// InvolvedObject returns the object that an event is about.
func InvolvedObject(object corev1.ObjectReference) Ref {
	return KindOf(object.APIVersion, object.Kind).Named(object.Namespace, object.Name)
}
