package controlplane

import (
	"context"

	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/kubernetes/pkg/apis/core"
)

// An event that repeats becomes a series. A broadcaster of events.k8s.io writes its series again while it holds the lock
// that each new event needs, so the clock freezes if that write sleeps. It can sleep in the client's rate limiter,
// and in NamespaceLifecycle admission, which waits for a missing namespace to appear.

// backgroundSeries is the scheduler's event sink. It writes a series without making the broadcaster wait.
type backgroundSeries struct{ events.EventSink }

// Patch is called for series only. It returns no event, so the broadcaster keeps the one that it has.
func (s backgroundSeries) Patch(ctx context.Context, event *eventsv1.Event, patch []byte) (*eventsv1.Event, error) {
	event = event.DeepCopy() // the broadcaster goes on counting in its own
	go func() {
		if _, err := s.EventSink.Patch(ctx, event, patch); apierrors.IsNotFound(err) {
			event.ResourceVersion = ""
			_, _ = s.Create(ctx, event) // as upstream, an event that is refused is dropped
		}
	}()
	return nil, nil
}

// seriesNamespaceCheck is an admission step that refuses a series in a missing namespace at once.
// It is for the API server's own broadcasters, whose sinks cannot be replaced and whose clients have no rate limit.
type seriesNamespaceCheck struct{ namespaces corelisters.NamespaceLister }

func (seriesNamespaceCheck) Handles(operation admission.Operation) bool {
	return operation == admission.Create
}

func (c seriesNamespaceCheck) Admit(_ context.Context, attrs admission.Attributes, _ admission.ObjectInterfaces) error {
	event, ok := attrs.GetObject().(*core.Event)
	if !ok || event.Series == nil {
		return nil
	}
	if _, err := c.namespaces.Get(attrs.GetNamespace()); apierrors.IsNotFound(err) {
		return apierrors.NewNotFound(core.Resource("namespaces"), attrs.GetNamespace())
	}
	return nil
}
