package routineevents

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// closedNamespace is an Admission that refuses whatever is in the namespace "closed".
type closedNamespace struct{ *admission.Handler }

func (closedNamespace) Admit(context.Context, admission.Attributes, admission.ObjectInterfaces) error {
	return nil
}

func (closedNamespace) Validate(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if a.GetNamespace() == "closed" {
		return errors.New("refused")
	}
	return nil
}

func event(kind, fields string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Event", "involvedObject": {"kind": %q}, %s}`, kind, fields)
}

const (
	started   = `"type": "Normal", "reason": "Started"`
	scheduled = `{"apiVersion": "events.k8s.io/v1", "kind": "Event", "type": "Normal", "reason": "Scheduled"}`
)

// isStored reports whether f leaves an event to the API server. Either way, the event must get to its reader.
func isStored(t *testing.T, f *Filter, body string) bool {
	t.Helper()
	ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{Verb: "create", Resource: "events"})
	r, w := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	if f.Answer(w, r) {
		if w.Code != http.StatusCreated || w.Body.String() != body {
			t.Errorf("the answer to %s is %d %s", body, w.Code, w.Body)
		}
		return false
	}
	if left, err := io.ReadAll(r.Body); err != nil || string(left) != body {
		t.Errorf("of %s the server gets %q: %v", body, left, err)
	}
	return true
}

func TestOnlyRoutineEventsThatAreAdmittedAreSkipped(t *testing.T) {
	for body, want := range map[string]bool{
		event("Pod", started): false,
		scheduled:             false,
		event("Pod", `"type": "Normal", "reason": "Killing"`):         true,
		event("Pod", `"type": "Warning", "reason": "Started"`):        true,
		event("Pod", started+`, "metadata": {"namespace": "closed"}`): true,
		"not an event": true,
	} {
		if got := isStored(t, &Filter{Admission: closedNamespace{}}, body); got != want {
			t.Errorf("%s is stored: %t", body, got)
		}
	}
}

func TestTheFirstEventsOfEachSeriesAreStored(t *testing.T) {
	f := &Filter{Admission: closedNamespace{}}
	f.Keep(2)
	for i, step := range []struct {
		body   string
		stored bool
	}{
		{event("Pod", started), true},
		{event("Pod", started+`, "count": 2`), true},
		{event("Pod", started), true},
		{event("Pod", started), false},
		{event("Job", started), true},
		{scheduled, true},
	} {
		if got := isStored(t, f, step.body); got != step.stored {
			t.Errorf("event %d is stored: %t", i, got)
		}
	}
}
