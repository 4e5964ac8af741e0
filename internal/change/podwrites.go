package change

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// PodWrites records what pods write to a cluster while a change plays, such as the kubectl of a hook.
// It is safe for concurrent use.
type PodWrites struct {
	admin http.RoundTripper
	kinds Kinds

	mu      sync.Mutex
	writers []podWriter
}

var kubectlInPod = Intent{Name: "kubectl in a pod", Command: "kubectl", Removal: RemovalAsked, InPods: true}

// podWriter is one client in a pod.
type podWriter struct {
	pod      *corev1.Pod
	workload kube.Ref
	recorder *Recorder
}

// NewPodWrites returns a record with no writes. It reads objects through admin.Transport, which must be set.
func NewPodWrites(admin *rest.Config) (*PodWrites, error) {
	kinds, err := NewKinds(admin)
	return &PodWrites{admin: admin.Transport, kinds: kinds}, err
}

// Intercept returns a transport for a client in a pod of a workload, which passes its requests on to next.
func (w *PodWrites) Intercept(pod *corev1.Pod, workload kube.Ref, next http.RoundTripper) http.RoundTripper {
	recorder := sync.OnceValue(func() *Recorder {
		writer := podWriter{pod, workload, &Recorder{next: next, reader: w.admin, kinds: w.kinds}}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.writers = append(w.writers, writer)
		return writer.recorder
	})
	return kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodGet {
			return next.RoundTrip(r)
		}
		return recorder().RoundTrip(r)
	})
}

func (w *PodWrites) all() []podWriter {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.writers)
}

// Removed reports whether a pod has deleted or evicted anything.
func (w *PodWrites) Removed() bool {
	return slices.ContainsFunc(w.all(), func(writer podWriter) bool { return writer.recorder.Removed() })
}

// AddTo returns a change's record with the writes of the pods that the change set going, and of those that they did.
// What other pods write would have been written anyway, as far as can be told, and is left out.
func (w *PodWrites) AddTo(record Record) Record {
	own, waiting := record, w.all()
	var writes []Request
	for {
		added := len(writes)
		waiting = slices.DeleteFunc(waiting, func(writer podWriter) bool {
			isEffect := writer.isSetGoingBy(record)
			if isEffect {
				writes = append(writes, writer.writes()...)
			}
			return isEffect
		})
		if len(writes) == added {
			return record
		}
		record = own.withPodWrites(kubectlInPod, writes)
	}
}

// writes returns the requests that changed something.
func (w podWriter) writes() []Request {
	requests := w.recorder.Requests(w.recorder.MessageMasker())
	writes := kube.Filter(requests, func(q Request) bool { return q.Action != "" })
	for i := range writes {
		writes[i].By = w.workload
	}
	return writes
}

// isSetGoingBy reports whether a change wrote the writer's pod, its owner or a ConfigMap that may hold its script.
func (w podWriter) isSetGoingBy(record Record) bool {
	if record.Wrote(kube.KindPod.Of(w.pod)) || record.Wrote(kube.ControllerOf(w.pod)) {
		return true
	}
	for _, ref := range kube.PodReferences(&w.pod.Spec) {
		if ref.Kind == kube.KindConfigMap && changesWork(record, ref.In(w.pod.Namespace)) {
			return true
		}
	}
	if w.workload.Is(kube.KindCronJob) {
		return changesWork(record, w.workload)
	}
	return record.Wrote(w.workload)
}

// changesWork reports whether a change created an object, or changed more of it than its metadata and its images.
// An upgrade of a chart changes those of everything, and its CronJobs then do what they did before.
func changesWork(record Record, object kube.Ref) bool {
	isWork := func(field string) bool {
		return !strings.Contains(field, "metadata.") && !strings.HasSuffix(field, ".image")
	}
	return record.Wrote(object) && slices.ContainsFunc(record.Requests(), func(q Request) bool {
		return q.Object == object && (q.Action == report.Created || slices.ContainsFunc(q.Fields, isWork))
	})
}

// withPodWrites returns the record with two more parts, around its own. The first has the pods' writes to objects that
// the change wrote later, so that the requests for each object stay in order.
func (r Record) withPodWrites(intent Intent, writes []Request) Record {
	lastWrite := map[kube.Ref]Request{}
	for _, q := range r.requests {
		if q.Action != "" {
			lastWrite[q.Object] = q
		}
	}
	slices.SortStableFunc(writes, func(a, b Request) int { return a.at.Compare(b.at) })
	earlier, later := part{intent: intent}, part{intent: intent}
	for _, q := range writes {
		if q.at.Before(lastWrite[q.Object].at) {
			earlier.requests = append(earlier.requests, q)
		} else {
			later.requests = append(later.requests, q)
		}
	}
	joined := recordOf(slices.Concat([]part{earlier}, r.parts, []part{later}))
	joined.Status = r.Status
	return joined
}
