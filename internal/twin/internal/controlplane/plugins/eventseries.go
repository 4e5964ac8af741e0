package plugins

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/kubernetes/pkg/apis/core"
)

// EventSeriesCheck refuses an event series in a missing namespace at once.
//
// k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle/admission.go would first sleep, in case the namespace
// is about to appear. That would freeze the clock, since k8s.io/client-go/tools/events/event_broadcaster.go writes
// a series under a lock. The check is for the API server's own broadcasters, whose sinks cannot be replaced.
type EventSeriesCheck struct{ Namespaces corelisters.NamespaceLister }

// Handles implements admission.Interface.
func (EventSeriesCheck) Handles(operation admission.Operation) bool {
	return operation == admission.Create
}

// Admit implements admission.MutationInterface.
func (c EventSeriesCheck) Admit(_ context.Context, request admission.Attributes, _ admission.ObjectInterfaces) error {
	event, ok := request.GetObject().(*core.Event)
	if !ok || event.Series == nil {
		return nil
	}
	_, err := c.Namespaces.Get(request.GetNamespace())
	if apierrors.IsNotFound(err) {
		return apierrors.NewNotFound(core.Resource("namespaces"), request.GetNamespace())
	}
	return nil
}
