// Package faulttest has an in-memory API server, for the tests of the packages fault and drill.
//
// client-go's fake clients would not do: those packages use typed and dynamic clients on the same objects, and rely
// on dry runs and finalizers. The server has no controllers, validation or defaulting.
package faulttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// APIServer stores objects, and serves them to the clients that are made from its Config.
type APIServer struct {
	// BeforeWrite, if set, sees each object that is about to be written or deleted, dry runs included.
	// It may change the object, as a controller would, or refuse the request with an error.
	BeforeWrite func(verb string, o *unstructured.Unstructured) error

	mu sync.Mutex
	// objects has the stored objects, by the keys that keyOf returns.
	objects map[string]*unstructured.Unstructured
}

// NewAPIServer returns a server with the objects of a YAML stream.
func NewAPIServer(t *testing.T, objects string) *APIServer {
	t.Helper()
	s := &APIServer{objects: map[string]*unstructured.Unstructured{}}
	s.Put(t, objects)
	return s
}

// Put stores the objects of a YAML stream, in place of any with the same names.
func (s *APIServer) Put(t *testing.T, objects string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for document := range strings.SplitSeq(objects, "\n---\n") {
		var o unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &o); err != nil {
			t.Fatalf("%v in: %s", err, document)
		}
		s.objects[keyOf(&o)] = &o
	}
}

// Objects returns a copy of every object, by keys such as "Deployment shop/web" and "Node /worker-1".
func (s *APIServer) Objects() map[string]*unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	copies := map[string]*unstructured.Unstructured{}
	for key, o := range s.objects {
		copies[key] = o.DeepCopy()
	}
	return copies
}

func keyOf(o *unstructured.Unstructured) string {
	return key(o.GetKind(), o.GetNamespace(), o.GetName())
}

func key(kind, namespace, name string) string { return kind + " " + namespace + "/" + name }

// Config returns a configuration whose requests go straight to the server, without a network.
func (s *APIServer) Config() *rest.Config {
	return &rest.Config{
		Host:          "http://api.invalid",
		Transport:     s,
		QPS:           -1,
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
	}
}

// RoundTrip implements http.RoundTripper.
func (s *APIServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	response := httptest.NewRecorder()
	response.Header().Set("Content-Type", runtime.ContentTypeJSON)
	result, err := s.serve(r)
	if err != nil {
		refusal, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			refusal = apierrors.NewInternalError(err)
		}
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		response.WriteHeader(int(status.Code))
		result = status
	}
	if err := json.NewEncoder(response).Encode(result); err != nil {
		return nil, err
	}
	return response.Result(), nil
}

var requestParser = request.RequestInfoFactory{
	APIPrefixes:          sets.NewString("api", "apis"),
	GrouplessAPIPrefixes: sets.NewString("api"),
}

// call is one request for a resource.
type call struct {
	*request.RequestInfo
	kind      schema.GroupVersionKind
	body      []byte
	patchType types.PatchType
	dryRun    bool
}

func (s *APIServer) serve(r *http.Request) (any, error) {
	info, err := requestParser.NewRequestInfo(r)
	if err != nil {
		return nil, err
	}
	if !info.IsResourceRequest {
		return discover(r.URL.Path)
	}
	served, err := typeOf(info.APIGroup, info.Resource)
	if err != nil {
		return nil, err
	}
	if !served.namespaced {
		info.Namespace = "" // the parser takes a Namespace to be in itself
	}
	c := call{
		RequestInfo: info,
		kind:        served.kind,
		patchType:   types.PatchType(r.Header.Get("Content-Type")),
		dryRun:      r.URL.Query().Has("dryRun"),
	}
	if r.Body != nil {
		c.body, err = io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
	}
	switch c.Verb {
	case "list", "deletecollection":
		return s.collection(c, r.URL.Query().Get("labelSelector"), r.URL.Query().Get("fieldSelector"))
	case "create":
		return s.create(c)
	default:
		return s.single(c)
	}
}

func (s *APIServer) collection(c call, labelSelector, fieldSelector string) (any, error) {
	byLabels, err := labels.Parse(labelSelector)
	if err != nil {
		return nil, err
	}
	byFields, err := fields.ParseSelector(fieldSelector)
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(c.kind.GroupVersion().WithKind(c.kind.Kind + "List"))
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		o := s.objects[key]
		inScope := o.GetKind() == c.kind.Kind && (c.Namespace == "" || c.Namespace == o.GetNamespace())
		if !inScope || !byLabels.Matches(labels.Set(o.GetLabels())) || !hasFields(o, byFields) {
			continue
		}
		list.Items = append(list.Items, *o)
		if c.Verb == "deletecollection" {
			delete(s.objects, key)
		}
	}
	return list, nil
}

func hasFields(o *unstructured.Unstructured, selector fields.Selector) bool {
	values := fields.Set{}
	for _, requirement := range selector.Requirements() {
		values[requirement.Field], _, _ = unstructured.NestedString(o.Object, strings.Split(requirement.Field, ".")...)
	}
	return selector.Matches(values)
}

func (s *APIServer) create(c call) (any, error) {
	o := &unstructured.Unstructured{}
	if err := o.UnmarshalJSON(c.body); err != nil {
		return nil, err
	}
	o.SetNamespace(c.Namespace)
	if o.GetGenerateName() != "" {
		o.SetName(fmt.Sprint(o.GetGenerateName(), len(s.objects)))
	}
	if s.objects[keyOf(o)] != nil {
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{Resource: c.Resource}, o.GetName())
	}
	// Evictions and access reviews are questions, and are not stored.
	c.dryRun = c.dryRun || c.Subresource != "" || o.GetName() == ""
	return o, s.write(c, o)
}

// single serves get, update, patch and delete.
func (s *APIServer) single(c call) (any, error) {
	stored := s.objects[key(c.kind.Kind, c.Namespace, c.Name)]
	if stored == nil && c.patchType == types.ApplyPatchType {
		return s.create(c)
	}
	if stored == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: c.Resource}, c.Name)
	}
	o := stored.DeepCopy()
	var err error
	switch c.Verb {
	case "get":
		return o, nil
	case "update":
		err = o.UnmarshalJSON(c.body)
		o.SetNamespace(c.Namespace)
	case "patch":
		err = patch(o, c.patchType, c.body)
	case "delete":
		o.SetDeletionTimestamp(new(metav1.Now()))
	}
	if err != nil {
		return nil, err
	}
	return o, s.write(c, o)
}

// write stores an object, or removes it if it is being deleted and has no finalizer.
func (s *APIServer) write(c call, o *unstructured.Unstructured) error {
	if s.BeforeWrite != nil {
		if err := s.BeforeWrite(c.Verb, o); err != nil {
			return err
		}
	}
	if c.dryRun {
		return nil
	}
	if o.GetDeletionTimestamp() == nil || len(o.GetFinalizers()) > 0 {
		s.objects[keyOf(o)] = o
		return nil
	}
	delete(s.objects, keyOf(o))
	if c.Resource == "namespaces" {
		maps.DeleteFunc(s.objects, func(_ string, content *unstructured.Unstructured) bool {
			return content.GetNamespace() == o.GetName()
		})
	}
	return nil
}

// patch changes o in place. It treats server-side apply as a merge patch.
func patch(o *unstructured.Unstructured, patchType types.PatchType, body []byte) error {
	before, err := o.MarshalJSON()
	if err != nil {
		return err
	}
	after, err := patched(before, o.GroupVersionKind(), patchType, body)
	if err != nil {
		return err
	}
	return o.UnmarshalJSON(after)
}

func patched(before []byte, kind schema.GroupVersionKind, patchType types.PatchType, body []byte) ([]byte, error) {
	switch patchType {
	case types.JSONPatchType:
		operations, err := jsonpatch.DecodePatch(body)
		if err != nil {
			return nil, err
		}
		return operations.Apply(before)
	case types.StrategicMergePatchType:
		typed, err := scheme.Scheme.New(kind)
		if err != nil {
			return nil, err
		}
		return strategicpatch.StrategicMergePatch(before, body, typed)
	default:
		return jsonpatch.MergePatch(before, body)
	}
}
