package plan

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
)

// NoNamespace is the default namespace to give a command that must name its own. A Draft refuses it.
const NoNamespace = "no-namespace-was-given"

// subresources has those that are objects, and so can be compared and put back.
var subresources = []string{"", "scale", "status", "resize"}

// Draft is a transport that writes nothing. It sends each write as a strict dry run, and keeps it as a step.
type Draft struct {
	next   http.RoundTripper
	client Client
	kinds  change.Kinds

	mu       sync.Mutex
	steps    []Step
	refusals sets.Set[Target]
	unusable error
	// read has the objects that the command asked for by name, and selected has the label selector of each resource that it listed.
	read     sets.Set[Target]
	selected map[schema.GroupResource]string
}

// NewDraft returns an empty draft for the cluster of config, which must have a Transport.
func NewDraft(config *rest.Config) (*Draft, error) {
	client, err := NewClient(config)
	kinds, kindsErr := change.NewKinds(config)
	return &Draft{
		next: config.Transport, client: client, kinds: kinds,
		refusals: sets.New[Target](), read: sets.New[Target](), selected: map[schema.GroupResource]string{},
	}, errors.Join(err, kindsErr)
}

// Steps returns the writes so far.
func (d *Draft) Steps() []Step {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.steps)
}

// Unusable says why the command cannot be shipped, whatever the cluster would say to it.
func (d *Draft) Unusable() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.unusable
}

// Refused reports whether a refusal was the last word on any object. Not every command fails for that.
func (d *Draft) Refused() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.refusals) > 0
}

// RoundTrip implements http.RoundTripper.
func (d *Draft) RoundTrip(req *http.Request) (*http.Response, error) {
	info, err := change.Describe(req)
	if err != nil {
		return nil, err
	}
	t := Target{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource, Subresource: info.Subresource}
	if info.IsResourceRequest {
		t.Object = d.kinds.ObjectOf(info, false)
	}
	switch {
	case t.Object.Namespace == NoNamespace:
		return nil, d.refuse(fmt.Errorf("%s are in a namespace, and none was given. Name it with -n or in the manifest: the context's own does not count", t.GroupResource()))
	case req.Method == http.MethodGet && info.Verb == "get" && d.hasDeleted(t): // or kubectl would wait for it to go
		return respond(req, nil, 0, apierrors.NewNotFound(t.GroupResource(), t.Object.Name))
	case req.Method == http.MethodGet:
		d.noteRead(t, info.LabelSelector)
		return d.next.RoundTrip(req)
	case !info.IsResourceRequest || info.Verb == "deletecollection" || !slices.Contains(subresources, t.Subresource):
		return nil, d.refuse(fmt.Errorf("%s %s cannot be shipped: it is not a change to one object that could be undone", req.Method, req.URL.Path))
	}
	s := Step{Edit: Edit{Target: t}, Method: req.Method, ContentType: req.Header.Get("Content-Type"), Query: req.URL.Query()}
	if req.Body != nil {
		if s.Body, err = io.ReadAll(req.Body); errors.Join(err, req.Body.Close()) != nil {
			return nil, fmt.Errorf("reading the request: %w", err)
		}
	}
	answer, code, err := d.add(req.Context(), d.withOrigin(s))
	return respond(req, answer, code, err)
}

func (d *Draft) noteRead(t Target, selector string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.read.Insert(t)
	if selector != "" {
		d.selected[t.GroupResource()] = selector
	}
}

// withOrigin notes in s how the command came by its object, and by the resourceVersion in its body.
func (d *Draft) withOrigin(s Step) Step {
	d.mu.Lock()
	defer d.mu.Unlock()
	s.Selector = d.selected[s.GroupResource()]
	// For a PUT, kubectl looks the version up if the user gave none.
	lookedUp := s.Method == http.MethodPut && d.read.Has(s.Target)
	s.NamesVersion = s.sent().GetResourceVersion() != "" && !lookedUp
	return s
}

func (d *Draft) refuse(err error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unusable = cmp.Or(d.unusable, err)
	return err
}

// last returns the latest step so far on t's object, or nil.
func (d *Draft) last(t Target) *Step {
	for _, s := range slices.Backward(d.Steps()) {
		if s.Target == t {
			return &s
		}
	}
	return nil
}

func (d *Draft) hasDeleted(t Target) bool {
	last := d.last(t)
	return last != nil && last.After == nil
}

func respond(req *http.Request, answer any, code int, err error) (*http.Response, error) {
	var refusal apierrors.APIStatus
	if errors.As(err, &refusal) {
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		answer, code = status, int(status.Code)
	} else if err != nil {
		return nil, err
	}
	body, err := json.Marshal(answer)
	return &http.Response{
		StatusCode: code, Request: req, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, err
}

// Add takes a step that no command sends. If it has a Before, the object must still be that.
func (d *Draft) Add(ctx context.Context, s Step) error {
	_, _, err := d.add(ctx, s)
	return err
}

func (d *Draft) add(ctx context.Context, s Step) (answer *unstructured.Unstructured, code int, err error) {
	if s.Unchecked = false; s.Method == http.MethodPost {
		s.Object.Name = s.sent().GetName()
	}
	if s.Manager = s.Query.Get("fieldManager"); s.Manager == "" {
		s.Manager = kube.KubectlAgent
	}
	last := d.last(s.Target)
	if last != nil && last.Before == nil && last.After != nil { // the server knows nothing of it yet
		if !bytes.Equal(last.Body, s.Body) {
			return nil, 0, d.refuse(fmt.Errorf("%s is new, and is given twice in different forms; give it once", last.Object))
		}
		return last.After, http.StatusCreated, nil
	}
	if s.Before == nil && s.Method != http.MethodPost {
		if s.Before, err = d.client.Get(ctx, s.Target); err != nil {
			return nil, 0, err
		}
	}
	if last != nil && last.After != nil && s.Method == http.MethodPatch {
		answer, code, err = d.followUp(ctx, s, last.After)
		if err == nil && s.ContentType == string(types.JSONPatchType) {
			s.Handover = &Handover{From: last.After.GetManagedFields(), To: answer.GetManagedFields()}
		}
	} else if answer, code, err = d.client.dryRun(ctx, s); s.Before == nil && s.Method != http.MethodDelete && d.wouldPass(s, err) {
		answer, code, err, s.Unchecked = s.sent(), http.StatusCreated, nil, !apierrors.IsAlreadyExists(err)
	}
	if err == nil {
		s, err = s.completed(answer)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		if s.Method != http.MethodDelete || !apierrors.IsNotFound(err) {
			d.refusals.Insert(s.Target)
		}
		return nil, 0, err
	}
	if d.refusals.Delete(s.Target); last != nil || !reflect.DeepEqual(s.Before, s.After) {
		d.steps = append(d.steps, s)
	}
	return answer, code, nil
}

// sent returns the body as an object, which is empty if it is none.
func (s Step) sent() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	_ = utiljson.Unmarshal(s.Body, &object.Object)
	return object
}

// completed fills in what the dry run has told, and ties the request to the very object that will be shown.
func (s Step) completed(answer *unstructured.Unstructured) (Step, error) {
	if s.Method != http.MethodDelete {
		s.After = answer
	}
	if s.Before == nil && s.After == nil {
		return s, fmt.Errorf("%w: %s has been created", ErrStale, s.Object)
	}
	switch {
	case s.Method == http.MethodDelete:
		return s.with(string(s.Before.GetUID()), "preconditions", "uid")
	case s.Object.Name == "": // what has no name until it is made could not be found again after a crash
		s.Object.Name = cmp.Or(answer.GetName(), names.SimpleNameGenerator.GenerateName(answer.GetGenerateName()))
		return s.with(s.Object.Name, "metadata", "name")
	}
	return s, nil
}
