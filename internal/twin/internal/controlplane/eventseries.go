package controlplane

import (
	"context"

	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
)

// backgroundSeriesSink is the scheduler's event sink. It writes an event series without making the broadcaster wait.
//
// An event that repeats becomes a series. The broadcaster in k8s.io/client-go/tools/events/event_broadcaster.go
// writes its series again while it holds the lock that each new event needs, so the clock freezes if that write
// sleeps. It can sleep in the client's rate limiter, and in admission: see plugins.EventSeriesCheck.
type backgroundSeriesSink struct{ events.EventSink }

// Patch is called for series only. It returns no event, so the broadcaster keeps the one that it has.
func (s backgroundSeriesSink) Patch(ctx context.Context, event *eventsv1.Event, patch []byte) (*eventsv1.Event, error) {
	event = event.DeepCopy() // the broadcaster goes on counting in its own event
	go func() {
		_, err := s.EventSink.Patch(ctx, event, patch)
		if apierrors.IsNotFound(err) {
			event.ResourceVersion = ""
			_, _ = s.Create(ctx, event) // as upstream, an event that is refused is dropped
		}
	}()
	return nil, nil
}
