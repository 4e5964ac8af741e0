// Package routineevents keeps out of a twin's storage the events that only say that a pod is starting as it should.
// They are nearly half of the requests of a rollout. No rule reads them, and a timeline shows only the first few.
package routineevents

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/apis/core"
	_ "k8s.io/kubernetes/pkg/apis/core/install"   // for the events of kubelets and controllers
	_ "k8s.io/kubernetes/pkg/apis/events/install" // for the scheduler's
	"k8s.io/kubernetes/pkg/controller"
	"k8s.io/kubernetes/pkg/kubelet/events"
)

// reasonScheduled is in k8s.io/kubernetes/pkg/scheduler/schedule_one.go.
const reasonScheduled = "Scheduled"

var routineReasons = []string{
	controller.SuccessfulCreatePodReason, reasonScheduled,
	events.PullingImage, events.PulledImage, events.CreatedContainer, events.StartedContainer,
}

// Admission is the API server's admission.
type Admission interface {
	admission.MutationInterface
	admission.ValidationInterface
}

// Filter answers the creation of routine events in the API server's place. It stores none until Keep is called.
type Filter struct {
	// Admission must be set before the first request.
	Admission Admission

	mu sync.Mutex
	// limit is how many events of each series are stored.
	limit  int
	stored map[series]int
}

// series is the events with one reason about one kind of object.
type series struct{ kind, reason string }

// Keep has the next so many events stored, for each reason and each kind of object.
func (f *Filter) Keep(limit int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limit, f.stored = limit, map[series]int{}
}

// Answer tells a client that its event has been created, and reports whether it has done so. If it has not, the request
// is for the API server. So is an event that admission refuses. The request must have been authorized.
func (f *Filter) Answer(w http.ResponseWriter, r *http.Request) bool {
	info, _ := request.RequestInfoFrom(r.Context())
	if info.Verb != "create" || info.Resource != "events" {
		return false
	}
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if err != nil {
		return false
	}
	object, kind, _ := legacyscheme.Codecs.UniversalDecoder().Decode(body, nil, nil)
	event, isEvent := object.(*core.Event)
	if !isEvent || !isRoutine(event) || f.takePlace(event) || f.admit(r.Context(), event, *kind) != nil {
		return false
	}
	w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
	w.WriteHeader(http.StatusCreated)
	_, _ = w.Write(body) // a client that has hung up needs no answer
	return true
}

func isRoutine(event *core.Event) bool {
	return event.Type == corev1.EventTypeNormal && slices.Contains(routineReasons, event.Reason)
}

// takePlace reports whether an event is one of those that are to be stored.
func (f *Filter) takePlace(event *core.Event) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := series{event.InvolvedObject.Kind, event.Reason}
	if f.stored[key] >= f.limit {
		return false
	}
	// A timeline leaves out an event that repeats an earlier one.
	if event.Count <= 1 && event.Series == nil {
		f.stored[key]++
	}
	return true
}

func (f *Filter) admit(ctx context.Context, event *core.Event, kind schema.GroupVersionKind) error {
	requester, _ := request.UserFrom(ctx)
	creation := admission.NewAttributesRecord(
		event, nil, kind, event.Namespace, event.Name, kind.GroupVersion().WithResource("events"), "",
		admission.Create, &metav1.CreateOptions{}, false, requester)
	objects := admission.NewObjectInterfacesFromScheme(legacyscheme.Scheme)
	if err := f.Admission.Admit(ctx, creation, objects); err != nil {
		return err
	}
	return f.Admission.Validate(ctx, creation, objects)
}
