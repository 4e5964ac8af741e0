package fakeapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apifields "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/kube"
)

// call is a request, with all that it takes to serve it.
type call struct {
	Request
	path string
	// resourceName is set in a request for any resource, and resource only if the server stores that one.
	resourceName  string
	resource      resource
	query         url.Values
	manager       string
	force         bool
	patchType     types.PatchType
	preconditions metav1.Preconditions
	// admit is the hook of Server.Admit. It is nil in the writes that a test makes through the server's methods.
	admit func(Request, *unstructured.Unstructured) error
}

var requestInfo = apirequest.RequestInfoFactory{
	APIPrefixes:          sets.NewString("api", "apis"),
	GrouplessAPIPrefixes: sets.NewString("api"),
}

// RoundTrip serves a request.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	c, err := readCall(req)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	before, after, warning := s.before, s.after, s.warning
	c.admit = s.admit
	s.mu.Unlock()
	for _, hook := range before {
		if err := hook(c.Request); err != nil {
			return kube.ErrorResponse(req, err)
		}
	}
	if c.Verb == "watch" {
		return s.serveWatch(req, c), nil
	}
	isNew := s.Get(c.Object) == nil
	answer, err := s.serve(c)
	if err == nil && c.IsWrite() {
		for _, hook := range after {
			hook(c.Request)
		}
	}
	response, err := respond(req, answer, err)
	if err != nil || req.Method == http.MethodGet {
		return response, err
	}
	if isNew && response.StatusCode == http.StatusOK {
		response.StatusCode = http.StatusCreated
	}
	if warning != "" {
		response.Header.Set("Warning", fmt.Sprintf("299 - %q", warning))
	}
	return response, nil
}

func readCall(req *http.Request) (call, error) {
	info, err := requestInfo.NewRequestInfo(req)
	if err != nil {
		return call{}, err
	}
	body, err := readJSON(req)
	if err != nil {
		return call{}, err
	}
	query := req.URL.Query()
	c := call{
		Request: Request{
			Verb:      info.Verb,
			DryRun:    query.Has("dryRun"),
			Body:      string(body),
			UserAgent: req.UserAgent(),
		},
		path:         req.URL.Path,
		resourceName: info.Resource,
		query:        query,
		manager:      cmp.Or(query.Get("fieldManager"), kube.KubectlAgent),
		force:        query.Get("force") == "true",
		patchType:    types.PatchType(req.Header.Get("Content-Type")),
	}
	i := slices.IndexFunc(resources, func(r resource) bool {
		return r.groupResource() == schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
	})
	if i < 0 {
		c.Verb = "get" // a review is posted, but writes nothing
		return c, nil
	}
	c.resource = resources[i]
	c.Object = c.resource.kind().Named(info.Namespace, info.Name)
	if !c.resource.namespaced {
		c.Object.Namespace = ""
	}
	var sent struct {
		metav1.DeleteOptions
		Metadata struct{ Name string }
		Eviction metav1.DeleteOptions `json:"deleteOptions"`
	}
	_ = json.Unmarshal(body, &sent) // a JSON patch has none of these fields
	switch {
	case info.Subresource == "eviction":
		c.Verb = "evict"
		c.DryRun = c.DryRun || len(sent.Eviction.DryRun) > 0
	case c.Verb == "create":
		c.Object.Name = sent.Metadata.Name
	case c.Verb == "delete" && len(body) > 0: // like the real server, it then ignores the query
		c.DryRun = len(sent.DryRun) > 0
		c.preconditions = ptr.Deref(sent.Preconditions, metav1.Preconditions{})
	}
	return c, nil
}

// readJSON returns the request's body. It turns protobuf, which typed clients send, into JSON.
func readJSON(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	defer req.Body.Close() //nolint:errcheck // it is only read
	body, err := io.ReadAll(req.Body)
	if err != nil || req.Header.Get("Content-Type") != runtime.ContentTypeProtobuf {
		return body, err
	}
	object, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), body)
	if err != nil {
		return nil, err
	}
	return json.Marshal(object)
}

func (s *Server) serve(c call) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case c.resourceName == "selfsubjectreviews":
		review := authenticationv1.SelfSubjectReview{}
		review.Status.UserInfo.Username = "tester"
		return review, nil
	case c.resourceName == "selfsubjectaccessreviews":
		var review authorizationv1.SelfSubjectAccessReview
		if err := json.Unmarshal([]byte(c.Body), &review); err != nil {
			return nil, err
		}
		review.Status.Allowed = s.denied == nil || !s.denied(*review.Spec.ResourceAttributes)
		return review, nil
	case c.resourceName == "subjectaccessreviews":
		var review authorizationv1.SubjectAccessReview
		if err := json.Unmarshal([]byte(c.Body), &review); err != nil {
			return nil, err
		}
		review.Status.Allowed = s.allowed != nil && s.allowed(review.Spec)
		return review, nil
	case c.Object.IsZero():
		return discover(c.path)
	case c.Verb == "list":
		return s.list(c)
	case c.Verb == "get":
		if s.objects[c.Object] == nil {
			return nil, c.notFound()
		}
		return s.objects[c.Object], nil
	}
	var answer any
	var err error
	if c.Verb == "deletecollection" {
		answer, err = s.deleteCollection(c)
	} else {
		answer, err = s.write(c)
	}
	if err == nil && c.IsWrite() {
		s.writes = append(s.writes, c.String())
	}
	return answer, err
}

func (c call) notFound() error {
	return apierrors.NewNotFound(c.resource.groupResource(), c.Object.Name)
}

// covers reports whether an object is in the collection that a list or a watch is for.
func (c call) covers(object kube.Ref) bool {
	return object.Is(c.resource.kind()) && (c.Object.Namespace == "" || c.Object.Namespace == object.Namespace)
}

func (s *Server) list(c call) (*unstructured.UnstructuredList, error) {
	byLabels, labelsErr := labels.Parse(c.query.Get("labelSelector"))
	byFields, fieldsErr := apifields.ParseSelector(c.query.Get("fieldSelector"))
	if err := errors.Join(labelsErr, fieldsErr); err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(c.resource.GroupVersion().WithKind(c.resource.Kind + "List"))
	list.SetResourceVersion(strconv.Itoa(s.version))
	for _, ref := range slices.SortedFunc(maps.Keys(s.objects), kube.Ref.Compare) {
		object := s.objects[ref]
		fields := apifields.Set{}
		for _, term := range byFields.Requirements() {
			fields[term.Field] = kube.StringField(object, strings.Split(term.Field, ".")...)
		}
		if c.covers(ref) && byLabels.Matches(labels.Set(object.GetLabels())) && byFields.Matches(fields) {
			list.Items = append(list.Items, *object)
		}
	}
	return list, nil
}

func respond(req *http.Request, answer any, err error) (*http.Response, error) {
	if err != nil {
		return kube.ErrorResponse(req, err)
	}
	return kube.JSONResponse(req, http.StatusOK, answer)
}
