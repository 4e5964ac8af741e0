package change

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/kube/operators"
	"github.com/kubedry/kubedry/internal/report"
)

// OperatorWrites records what the real programs of operators write to a twin, but for statuses, events and Leases.
// It is safe for concurrent use.
type OperatorWrites struct {
	admin http.RoundTripper
	kinds Kinds

	mu        sync.Mutex
	recorders map[kube.Ref]*Recorder
	// earlier has the writes from before the change.
	earlier []Request
}

// NewOperatorWrites returns a record with no writes. It reads objects through admin.Transport, which must be set.
func NewOperatorWrites(admin *rest.Config) (*OperatorWrites, error) {
	kinds, err := NewKinds(admin)
	return &OperatorWrites{admin: admin.Transport, kinds: kinds, recorders: map[kube.Ref]*Recorder{}}, err
}

// Intercept returns a transport for a workload's program, which passes its requests on to next.
func (w *OperatorWrites) Intercept(workload kube.Ref, next http.RoundTripper) http.RoundTripper {
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		info, err := Describe(r)
		if err != nil || r.Method == http.MethodGet || info.Subresource == "status" ||
			operators.IsBookkeeping(schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}) {
			return next.RoundTrip(r)
		}
		return w.recorderOf(workload, next).RoundTrip(r)
	})
}

func (w *OperatorWrites) recorderOf(workload kube.Ref, next http.RoundTripper) *Recorder {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.recorders[workload] == nil {
		w.recorders[workload] = &Recorder{next: next, reader: w.admin, kinds: w.kinds}
	}
	return w.recorders[workload]
}

// BeginChange sets aside all writes so far, which the operators have made in an unchanged twin.
func (w *OperatorWrites) BeginChange() {
	earlier := w.writes(func(text string) string { return text })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.earlier = earlier
	clear(w.recorders)
}

// writes returns the requests that changed something since BeginChange.
func (w *OperatorWrites) writes(mask Masker) []Request {
	w.mu.Lock()
	recorders := maps.Clone(w.recorders)
	w.mu.Unlock()
	var writes []Request
	for _, workload := range slices.SortedFunc(maps.Keys(recorders), kube.Ref.Compare) {
		recorder := recorders[workload]
		for _, q := range recorder.Requests(func(text string) string { return mask(recorder.known.MaskValues(text)) }) {
			if q.Action != "" {
				q.By, q.ByOperator = workload, true
				writes = append(writes, q)
			}
		}
	}
	return writes
}

// Removed reports whether an operator has deleted or evicted anything since BeginChange.
func (w *OperatorWrites) Removed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(w.recorders)), (*Recorder).Removed)
}

// AddTo returns a change's record with the operators' writes since BeginChange. mask must hide the values of all
// Secrets, since an operator may copy those anywhere.
func (w *OperatorWrites) AddTo(record Record, mask Masker) Record {
	writes := slices.DeleteFunc(w.writes(mask), w.isRoutine)
	if len(writes) == 0 {
		return record
	}
	intent := Intent{Name: "an operator", Command: "operator", InPods: true}
	// What an operator removes for a custom resource is asked for. What it removes for any other reason is not.
	isOrder := func(c report.Change) bool { return c.Object.GroupKind().IsCustom() }
	if slices.ContainsFunc(record.Changes(), isOrder) {
		intent.Removal = RemovalAsked
	}
	return record.withPodWrites(intent, writes)
}

// isRoutine reports whether an update only does again what the operator did more than once in the unchanged twin,
// as one does that keeps a time stamp.
func (w *OperatorWrites) isRoutine(q Request) bool {
	isInSpec := func(field string) bool { return strings.HasPrefix(field, "spec") }
	if q.Action != report.Updated || slices.ContainsFunc(q.Fields, isInSpec) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	isAlike := func(old Request) bool { return old.Object == q.Object && slices.Equal(old.Fields, q.Fields) }
	return len(kube.Filter(w.earlier, isAlike)) > 1
}
