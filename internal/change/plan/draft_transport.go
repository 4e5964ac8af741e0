package plan

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
)

// NoNamespace is the default namespace to give a command that must name its own. A Draft refuses any request in it.
const NoNamespace = "no-namespace-was-given"

// revertibleSubresources has the subresources that are objects, and so can be compared and reverted.
var revertibleSubresources = []string{"", "scale", "status", "resize"}

// RoundTrip passes a read on to the cluster. It turns a write into a dry run, and keeps the write as a step.
func (d *Draft) RoundTrip(req *http.Request) (*http.Response, error) {
	info, err := change.Describe(req)
	if err != nil {
		return nil, err
	}
	t := TargetOfRequest(info, d.kinds, false)
	if t.Object.Namespace == NoNamespace {
		return nil, d.markUnsupported(fmt.Errorf("%s are in a namespace, and none was given. "+
			"Name it with -n or in the manifest: the context's own does not count", t.GroupResource()))
	}
	if req.Method == http.MethodGet {
		// kubectl waits until what it has deleted is gone: see k8s.io/kubectl/pkg/cmd/delete/delete.go.
		if info.Verb == "get" && d.hasDeleted(t) {
			return kube.ErrorResponse(req, apierrors.NewNotFound(t.GroupResource(), t.Object.Name))
		}
		d.noteRead(t, info.LabelSelector)
		return d.next.RoundTrip(req)
	}
	writesOneObject := info.IsResourceRequest && info.Verb != "deletecollection"
	if !writesOneObject || !slices.Contains(revertibleSubresources, t.Subresource) {
		return nil, d.markUnsupported(fmt.Errorf(
			"%s %s cannot be shipped: it is not a change to one object that could be undone", req.Method, req.URL.Path))
	}
	return d.draftWrite(req, t)
}

// TargetOfRequest returns what a request is about. served is as for change.Kinds.ObjectOf.
func TargetOfRequest(info *request.RequestInfo, kinds change.Kinds, served bool) Target {
	t := Target{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource, Subresource: info.Subresource}
	if info.IsResourceRequest {
		t.Object = kinds.ObjectOf(info, served)
	}
	return t
}

// ReadStep returns a request as a step, whose edit has only its target. It uses up the request's body.
func ReadStep(req *http.Request, t Target) (Step, error) {
	s := Step{
		Edit:        Edit{Target: t},
		Method:      req.Method,
		ContentType: req.Header.Get("Content-Type"),
		Query:       req.URL.Query(),
	}
	if req.Body != nil {
		body, err := io.ReadAll(req.Body)
		if err := errors.Join(err, req.Body.Close()); err != nil {
			return s, fmt.Errorf("reading the request: %w", err)
		}
		s.Body = body
	}
	return s, nil
}

func (d *Draft) draftWrite(req *http.Request, t Target) (*http.Response, error) {
	s, err := ReadStep(req, t)
	if err != nil {
		return nil, err
	}
	answer, err := d.add(req.Context(), d.withOrigin(s))
	if err != nil {
		return kube.ErrorResponse(req, err)
	}
	return kube.JSONResponse(req, answer.code, answer.object)
}

func (d *Draft) noteRead(t Target, selector string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.read.Insert(t)
	if selector != "" {
		d.selectors[t.GroupResource()] = selector
	}
}

// withOrigin notes in s how the command chose the object, and whether the user gave the resourceVersion in the body.
func (d *Draft) withOrigin(s Step) Step {
	d.mu.Lock()
	defer d.mu.Unlock()
	s.Selector = d.selectors[s.GroupResource()]
	// For a PUT, kubectl reads the version if the user gave none: see k8s.io/cli-runtime/pkg/resource/helper.go.
	lookedUp := s.Method == http.MethodPut && d.read.Has(s.Target)
	s.VersionGiven = s.bodyObject().GetResourceVersion() != "" && !lookedUp
	return s
}
