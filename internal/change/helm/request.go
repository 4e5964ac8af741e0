package helm

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/change/program"
)

// role is what a request of Helm is about.
type role int

const (
	// aboutNothing is for discovery and the like.
	aboutNothing role = iota
	// aboutRecord is for Helm's own records of the release.
	aboutRecord
	aboutHook
	// aboutObject is for all other objects.
	aboutObject
)

// request is one request of Helm. A read is a step too, with the method GET.
type request struct {
	plan.Step
	role role
	// verb is the API server's word for the request.
	verb string
	// sent is the object in the body, if there is one.
	sent *unstructured.Unstructured
	// revision is set if the request creates the record of a new revision.
	revision *Revision

	original *http.Request
}

func (r request) writes() bool { return r.role != aboutNothing && r.Method != http.MethodGet }

// movesOwnership reports whether the request only hands the fields of a client-side apply to a server-side one.
// Helm sends no other JSON patch. See upgradeClientSideFieldManager in helm.sh/helm/v4/pkg/kube/client.go.
func (r request) movesOwnership() bool { return r.ContentType == string(types.JSONPatchType) }

// sendTo passes the request on.
func (r request) sendTo(next http.RoundTripper) (*http.Response, error) {
	req := r.original.Clone(r.original.Context())
	if len(r.Body) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(r.Body))
	} else {
		req.Body = nil
	}
	return next.RoundTrip(req)
}

// reader makes sense of the requests of one run of Helm. It is safe for concurrent use.
type reader struct {
	kinds change.Kinds
	// current is the revision that Helm works on: the latest, until Helm creates another.
	current atomic.Pointer[Revision]
}

func newReader(config *rest.Config, before History) (*reader, error) {
	kinds, err := change.NewKinds(config)
	r := &reader{kinds: kinds}
	r.current.Store(before.Latest())
	return r, err
}

func (r *reader) read(req *http.Request) (request, error) {
	info, err := change.Describe(req)
	if err != nil {
		return request{}, err
	}
	// Helm asks only about the kinds that discovery has shown it.
	step, err := plan.ReadStep(req, plan.TargetOfRequest(info, r.kinds, true))
	q := request{Step: step, verb: info.Verb, original: req}
	if err != nil || !info.IsResourceRequest {
		return q, err
	}
	q.Lenient = true
	q.sent = decodeObject(q.Body)
	if q.Method == http.MethodPost {
		q.Object.Name = q.sent.GetName()
	}
	switch {
	case program.IsHelmRecord(q.Object), program.IsAboutHelmRecords(info):
		q.role = aboutRecord
	case r.current.Load().hasHook(q.Object):
		q.role = aboutHook
	default:
		q.role = aboutObject
	}
	if q.role == aboutRecord && q.Method == http.MethodPost {
		if q.revision, err = decodeRevision(q.sent); err != nil {
			return q, err
		}
		r.current.Store(q.revision)
	}
	return q, nil
}

// decodeObject returns the object in a body, which Helm's typed clients may have encoded as protobuf.
// The object is empty for a body that has none, such as a patch.
func decodeObject(body []byte) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if object.UnmarshalJSON(body) == nil {
		return object
	}
	if typed, kind, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil); err == nil {
		object.Object, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // it was just decoded
		object.SetGroupVersionKind(*kind)
		return object
	}
	return &unstructured.Unstructured{Object: map[string]any{}}
}

// stepOn returns the request as a step on an object as it is now. Until a dry run has told more, the step's After
// is the object that is sent.
func (r request) stepOn(now *unstructured.Unstructured) plan.Step {
	step := r.Step
	step.Before = now
	step.Manager = r.Query.Get("fieldManager")
	if r.Method != http.MethodDelete {
		step.After = r.sent
	}
	return step
}
