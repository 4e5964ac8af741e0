package plugins

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/kubernetes/pkg/controller/endpoint"
)

// ManagedFieldsTrimmer drops the managed fields of events, and of the pods, ReplicaSets and endpoints that controllers
// create. No controller reads those fields, and they are half of such an object's size and of the work in updating it.
//
// k8s.io/apimachinery/pkg/util/managedfields/internal/skipnonapplied.go tracks no fields of an object that has none,
// until someone applies to the object. An object that has been applied to keeps its managed fields.
type ManagedFieldsTrimmer struct{ Enabled bool }

// Handles implements admission.Interface.
func (t ManagedFieldsTrimmer) Handles(operation admission.Operation) bool {
	return t.Enabled && operation == admission.Create
}

// Admit implements admission.MutationInterface.
func (t ManagedFieldsTrimmer) Admit(
	_ context.Context, request admission.Attributes, _ admission.ObjectInterfaces,
) error {
	if object, ok := request.GetObject().(metav1.Object); ok {
		t.Trim(request.GetResource().GroupResource(), object)
	}
	return nil
}

// Trim drops the managed fields of an object of that resource, if the trimmer is enabled and nobody needs them.
func (t ManagedFieldsTrimmer) Trim(resource schema.GroupResource, object metav1.Object) {
	if t.Enabled && isMadeByController(resource, object) && !wasApplied(object) {
		object.SetManagedFields(nil)
	}
}

func isMadeByController(resource schema.GroupResource, object metav1.Object) bool {
	switch resource {
	case corev1.Resource("events"), eventsv1.Resource("events"):
		return true
	case corev1.Resource("endpoints"):
		return object.GetLabels()[endpoint.LabelManagedBy] == endpoint.ControllerName
	case corev1.Resource("pods"), appsv1.Resource("replicasets"), discoveryv1.Resource("endpointslices"):
		return metav1.GetControllerOfNoCopy(object) != nil
	}
	return false
}

func wasApplied(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply
	})
}
