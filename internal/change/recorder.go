package change

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/report"
)

// latency is a round trip to the API server. Work takes no cluster time, so
// without it a command would outrun controllers that it never does in life.
const latency = 10 * time.Millisecond

// Recorder is the transport between a command and a cluster.
type Recorder struct {
	// OnHide, if set, is told of values that must be masked, before the command gets the answer that has them.
	OnHide func(values []string)

	next   http.RoundTripper
	kinds  Kinds
	closed atomic.Bool

	known credential.Known

	mu  sync.Mutex
	log []Request
}

// NewRecorder returns a recorder of requests to the cluster of config.
func NewRecorder(config *rest.Config) (*Recorder, error) {
	kinds, err := NewKinds(config)
	return &Recorder{next: config.Transport, kinds: kinds}, err
}

// Close refuses all further requests. A drain or a wait may never end by itself.
func (r *Recorder) Close() { r.closed.Store(true) }

// Requests returns what has been asked so far, with clean applied to each refusal's message and each diff.
func (r *Recorder) Requests(clean Masker) []Request {
	r.mu.Lock()
	requests := slices.Clone(r.log)
	r.mu.Unlock()
	for i, q := range requests {
		if requests[i].mask = clean; q.Refusal != nil {
			status := *q.Refusal
			status.Message = clean(status.Message)
			requests[i].Refusal = &status
		}
	}
	return requests
}

func (r *Recorder) saw(match func(Request) bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.log, match)
}

// Removed reports whether anything has been deleted or evicted.
func (r *Recorder) Removed() bool {
	return r.saw(func(q Request) bool { return q.Action == report.Deleted || q.Action == report.Evicted })
}

// RefusedEviction reports whether an eviction has been refused.
func (r *Recorder) RefusedEviction() bool {
	return r.saw(func(q Request) bool { return q.Subresource == "eviction" && q.Refusal != nil })
}

// RoundTrip implements http.RoundTripper.
func (r *Recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	if r.closed.Load() {
		return nil, errors.New("the command has been stopped")
	}
	info, err := Describe(req)
	if err != nil || !info.IsResourceRequest || info.Verb == "watch" || isStream(req, info) {
		return r.next.RoundTrip(req)
	}
	time.Sleep(latency)

	if strings.Contains(req.Header.Get("Accept"), runtime.ContentTypeProtobuf) { // every such client reads JSON too
		req = req.Clone(req.Context())
		req.Header.Set("Accept", strings.ReplaceAll(req.Header.Get("Accept"), runtime.ContentTypeProtobuf, runtime.ContentTypeJSON))
	}
	e := exchange{dryRun: req.URL.Query().Has("dryRun")}
	if e.sent, err = peek(&req.Body); err != nil {
		return nil, err
	}
	if info.Verb == "update" || info.Verb == "patch" {
		e.before = r.current(req)
	}
	response, err := r.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if e.answer, err = peek(&response.Body); err != nil {
		return nil, err
	}
	e.code = response.StatusCode
	r.note(info, e)
	return response, nil
}

// isStream reports whether a request is for a container's output or a connection to it.
// That changes no object, and its answer may never end.
func isStream(req *http.Request, info *request.RequestInfo) bool {
	return req.Header.Get("Upgrade") != "" || info.Resource == "pods" && info.Subresource == "log"
}

// exchange is one request's bodies. All but what was sent are in JSON.
type exchange struct {
	before, sent, answer []byte
	code                 int
	dryRun               bool
}

// peek reads a body and puts it back.
func peek(body *io.ReadCloser) ([]byte, error) {
	if *body == nil {
		return nil, nil
	}
	data, err := io.ReadAll(*body)
	_ = (*body).Close()
	*body = io.NopCloser(bytes.NewReader(data))
	return data, err
}

// current returns the object that req is about to write, or nothing.
func (r *Recorder) current(req *http.Request) []byte {
	url := *req.URL
	url.RawQuery = ""
	get := &http.Request{Method: http.MethodGet, URL: &url, Header: http.Header{"Accept": {runtime.ContentTypeJSON}}}
	response, err := r.next.RoundTrip(get.WithContext(req.Context()))
	if err != nil {
		return nil
	}
	data, _ := peek(&response.Body)
	return data
}

func (r *Recorder) note(info *request.RequestInfo, e exchange) {
	resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
	q := Request{
		Verb: info.Verb, Resource: resource, Subresource: info.Subresource, SetsReplicas: setsReplicas(e.sent),
		Object: r.kinds.ObjectOf(info, e.code < http.StatusBadRequest), Selector: info.LabelSelector,
	}
	if q.Object.Name == "" {
		q.Object.Name = cmp.Or(nameIn(e.answer), nameIn(e.sent))
	}
	var deleted []Request
	switch {
	case e.code >= http.StatusBadRequest:
		q.Refusal = &Refusal{Code: int32(e.code), Message: http.StatusText(e.code)}
		_ = json.Unmarshal(e.answer, q.Refusal) // not every refusal is a Status
	case e.dryRun, (strings.HasPrefix(info.Verb, "delete") || info.Subresource == "eviction") && asksForDryRun(e.sent):
	case info.Verb == "deletecollection":
		deleted = deletionsIn(q, e.answer)
	case info.Subresource == "eviction":
		q.Action = report.Evicted
	case info.Verb == "delete":
		q.Action = report.Deleted
	case e.code == http.StatusCreated:
		if uid, _, _ := unstructured.NestedString(objectIn(e.answer), "metadata", "uid"); uid != "" && info.Subresource == "" { // a review is not stored
			q.Action, q.after = report.Created, e.answer
		}
	case e.before != nil:
		if q.Fields = ChangedFields(objectIn(e.before), objectIn(e.answer)); len(q.Fields) > 0 {
			q.Action, q.before, q.after = report.Updated, e.before, e.answer
		}
	}

	r.learn(resource, e.before, e.sent, e.answer)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(append(r.log, q), deleted...)
}

// deletionsIn returns a deletion for each object in the answer to a deletecollection, which lists those that it deleted.
func deletionsIn(collection Request, answer []byte) []Request {
	var list metav1.PartialObjectMetadataList
	_ = json.Unmarshal(answer, &list) // an aggregated API may answer with anything
	var deletions []Request
	for _, item := range list.Items {
		q := collection
		q.Object.Namespace, q.Object.Name, q.Action = item.Namespace, item.Name, report.Deleted
		deletions = append(deletions, q)
	}
	return deletions
}

// asksForDryRun reads the options in the body of a deletion or an eviction. Typed clients send them as protobuf.
func asksForDryRun(body []byte) bool {
	decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	switch sent := decoded.(type) {
	case *metav1.DeleteOptions:
		return len(sent.DryRun) > 0
	case *policyv1.Eviction:
		return sent.DeleteOptions != nil && len(sent.DeleteOptions.DryRun) > 0
	}
	return bytes.Contains(body, []byte(`"dryRun":[`)) // JSON need not name its kind
}

func nameIn(body []byte) string {
	name, _, _ := unstructured.NestedString(objectIn(body), "metadata", "name")
	return name
}

// setsReplicas tells a number that was given from one that was left to the default.
func setsReplicas(body []byte) bool {
	var operations []struct{ Op, Path string }
	if json.Unmarshal(body, &operations) == nil {
		return slices.ContainsFunc(operations, func(o struct{ Op, Path string }) bool {
			return o.Path == "/spec/replicas" && (o.Op == "add" || o.Op == "replace")
		})
	}
	if bytes.HasPrefix(body, []byte("k8s\x00")) { // a typed client sends the whole object, as it was read
		return true
	}
	object := objectIn(body)
	replicas, _, _ := unstructured.NestedFieldNoCopy(object, "spec", "replicas")
	return replicas != nil || object["kind"] == "Scale" // a Scale leaves out a zero
}
