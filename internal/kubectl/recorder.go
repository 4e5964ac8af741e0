package kubectl

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/report"
)

// latency is a round trip to the API server. Work takes no cluster time, so
// without it kubectl would outrun controllers that it never does in life.
const latency = 10 * time.Millisecond

var requestInfo = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// recorder is the transport between kubectl and the twin.
type recorder struct {
	next   http.RoundTripper
	kinds  meta.RESTMapper
	closed atomic.Bool

	mu      sync.Mutex
	log     []change.Request
	secrets []string
}

func newRecorder(config *rest.Config) (*recorder, error) {
	cluster, err := newGetter(config, "")
	if err != nil {
		return nil, err
	}
	return &recorder{next: config.Transport, kinds: cluster.mapper}, nil
}

func (r *recorder) requests() []change.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.log)
}

func (r *recorder) secretValues() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.secrets)
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	if r.closed.Load() {
		return nil, errors.New("the rehearsal is over")
	}
	info, err := requestInfo.NewRequestInfo(req)
	if err != nil || !info.IsResourceRequest || info.Verb == "watch" {
		return r.next.RoundTrip(req)
	}
	time.Sleep(latency)

	var e exchange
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

// exchange is one request's bodies, in JSON.
type exchange struct {
	before, sent, answer []byte
	code                 int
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
func (r *recorder) current(req *http.Request) []byte {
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

func (r *recorder) note(info *request.RequestInfo, e exchange) {
	resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
	q := change.Request{
		Verb: info.Verb, Resource: resource, Subresource: info.Subresource, SetsReplicas: setsReplicas(e.sent),
		Object: report.Object{Kind: info.Resource, Namespace: info.Namespace, Name: info.Name},
	}
	if kind, err := r.kinds.KindFor(resource.WithVersion(info.APIVersion)); err == nil {
		q.Object.Kind = kind.Kind
	}
	if resource == corev1.Resource("namespaces") {
		q.Object.Namespace = ""
	}
	if q.Object.Name == "" {
		q.Object.Name = cmp.Or(nameIn(e.answer), nameIn(e.sent))
	}
	switch {
	case e.code >= http.StatusBadRequest:
		q.Refusal = &metav1.Status{Code: int32(e.code), Message: http.StatusText(e.code)}
		_ = json.Unmarshal(e.answer, q.Refusal) // not every refusal is a Status
	case info.Subresource == "eviction":
		q.Action = report.Evicted
	case info.Verb == "delete":
		q.Action = report.Deleted
	case e.code == http.StatusCreated:
		q.Action = report.Created
	case e.before != nil:
		if q.Fields = change.ChangedFields(objectIn(e.before), objectIn(e.answer)); len(q.Fields) > 0 {
			q.Action = report.Updated
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, q)
	if resource == secrets {
		for _, body := range [][]byte{e.before, e.sent, e.answer} {
			var document any
			_ = json.Unmarshal(body, &document)
			r.secrets = append(r.secrets, secretValuesIn(document, false)...)
		}
	}
}

func objectIn(body []byte) (object map[string]any) {
	_ = json.Unmarshal(body, &object) // a JSON patch is a list, and yields nothing
	return object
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
	object := objectIn(body)
	replicas, _, _ := unstructured.NestedFieldNoCopy(object, "spec", "replicas")
	return replicas != nil || object["kind"] == "Scale" // a Scale leaves out a zero
}
