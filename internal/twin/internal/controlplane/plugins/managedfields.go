package controlplane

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

// ownershipTrimmer drops the managed fields of events, and of the pods, ReplicaSets and endpoints that controllers
// make. No controller reads them, and they are half of such an object's size and of the work in updating it.
// The API server tracks no fields of an object that has none, until someone applies to it. One that was applied to keeps them.
type ownershipTrimmer struct{ enabled bool }

func (t ownershipTrimmer) Handles(operation admission.Operation) bool {
	return t.enabled && operation == admission.Create
}

func (t ownershipTrimmer) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if o, ok := a.GetObject().(metav1.Object); ok {
		t.trim(a.GetResource().GroupResource(), o)
	}
	return nil
}

func (t ownershipTrimmer) trim(resource schema.GroupResource, o metav1.Object) {
	if !t.enabled || slices.ContainsFunc(o.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Operation == metav1.ManagedFieldsOperationApply }) {
		return
	}
	switch resource {
	case corev1.Resource("events"), eventsv1.Resource("events"):
		o.SetManagedFields(nil)
	case corev1.Resource("endpoints"):
		if o.GetLabels()[endpoint.LabelManagedBy] == endpoint.ControllerName {
			o.SetManagedFields(nil)
		}
	case corev1.Resource("pods"), appsv1.Resource("replicasets"), discoveryv1.Resource("endpointslices"):
		if metav1.GetControllerOfNoCopy(o) != nil {
			o.SetManagedFields(nil)
		}
	}
}
