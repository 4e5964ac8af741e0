package plan

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Draft collects the steps of a plan, and writes nothing. It checks each step in a dry run on the cluster.
// It is an http.RoundTripper, so that kubectl can be run against it.
type Draft struct {
	next   http.RoundTripper
	client Client
	kinds  change.Kinds

	mu    sync.Mutex
	steps []Step
	// idle has the writes that would change nothing. They are no steps.
	idle []Step
	// refused has the latest write to each target, if the server has refused that.
	refused     []Refusal
	unsupported error
	// read has the targets that the command has read.
	read sets.Set[Target]
	// selectors has the label selector with which the command has listed each resource.
	selectors map[schema.GroupResource]string
}

// NewDraft returns an empty draft for the cluster that config leads to. config must have a Transport.
func NewDraft(config *rest.Config) (*Draft, error) {
	client, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	kinds, err := change.NewKinds(config)
	if err != nil {
		return nil, err
	}
	return &Draft{
		next:      config.Transport,
		client:    client,
		kinds:     kinds,
		read:      sets.New[Target](),
		selectors: map[schema.GroupResource]string{},
	}, nil
}

// Steps returns the writes that have passed their dry run so far.
func (d *Draft) Steps() []Step {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.steps)
}

// Idle returns the writes that have passed their dry run and would change nothing, as when a webhook undoes them.
func (d *Draft) Idle() []Step {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.idle)
}

// Unsupported returns the first reason why the command cannot be shipped to any cluster, or nil.
func (d *Draft) Unsupported() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.unsupported
}

// Refused reports whether the server has refused the latest write to any object.
// Some kubectl commands exit with 0 after a refusal.
func (d *Draft) Refused() bool { return len(d.Refusals()) > 0 }

// Refusal is a step whose dry run has failed.
type Refusal struct {
	Step
	Err error
}

// Refusals returns the failed dry runs that were the latest on their objects, in order.
func (d *Draft) Refusals() []Refusal {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.refused)
}

// Add checks a step that no command sends, and keeps it if the server accepts it.
// If the step has a Before, the object must still be in that state when the plan is run.
func (d *Draft) Add(ctx context.Context, s Step) error {
	_, err := d.add(ctx, s)
	return err
}

// AddFromCopy is Add for a request that was made to a copy of the cluster, whose objects have other versions.
func (d *Draft) AddFromCopy(ctx context.Context, s Step) error {
	if s.Method != http.MethodPut {
		return d.Add(ctx, s)
	}
	now, err := d.client.Get(ctx, s.Target)
	if err == nil {
		s, err = s.pinnedTo(now)
	}
	if err != nil {
		return err
	}
	return d.Add(ctx, s)
}

// add checks and keeps a step. It returns the answer that the server would give to the real request.
func (d *Draft) add(ctx context.Context, s Step) (response, error) {
	s.Unchecked = false
	s.Manager = cmp.Or(s.Query.Get("fieldManager"), kube.KubectlAgent)
	if s.Method == http.MethodPost {
		s.Object.Name = s.bodyObject().GetName()
	}
	previous := d.latestStepOn(s.Target)
	if previous != nil && previous.Action() == report.Created {
		return d.repeatCreation(*previous, s)
	}
	if s.Before == nil && s.Method != http.MethodPost {
		before, err := d.client.Get(ctx, s.Target)
		if err != nil {
			return response{}, err
		}
		s.Before = before
	}
	answer, err := d.predict(ctx, &s, previous)
	if err == nil {
		s, err = s.withResult(answer.object)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.refused = slices.DeleteFunc(d.refused, func(r Refusal) bool { return r.Target == s.Target })
	if err != nil {
		alreadyGone := s.Method == http.MethodDelete && apierrors.IsNotFound(err)
		if !alreadyGone {
			d.refused = append(d.refused, Refusal{s, err})
		}
		return response{}, err
	}
	if previous != nil || !reflect.DeepEqual(s.Before, s.After) {
		d.steps = append(d.steps, s)
	} else {
		d.idle = append(d.idle, s)
	}
	return answer, nil
}

// repeatCreation answers a second write to an object that the plan creates, and that the server cannot know yet.
func (d *Draft) repeatCreation(creation, again Step) (response, error) {
	if !bytes.Equal(creation.Body, again.Body) {
		err := fmt.Errorf("%s is new, and is given twice in different forms; give it once", creation.Object)
		return response{}, d.markUnsupported(err)
	}
	return response{creation.After, http.StatusCreated}, nil
}

// withResult completes s with the result of its dry run, and ties the request to the object that the plan will show.
func (s Step) withResult(result *unstructured.Unstructured) (Step, error) {
	if s.Method != http.MethodDelete {
		s.After = result
	}
	switch {
	case s.Before == nil && s.After == nil:
		return s, s.staleError("has been created")
	case s.Method == http.MethodDelete:
		return s.withBodyField(string(s.Before.GetUID()), "preconditions", "uid")
	case s.Object.Name == "":
		// An object that gets its name only when it is created could not be found again after a crash.
		s.Object.Name = result.GetName()
		if s.Object.Name == "" {
			s.Object.Name = names.SimpleNameGenerator.GenerateName(result.GetGenerateName())
		}
		return s.withBodyField(s.Object.Name, "metadata", "name")
	}
	return s, nil
}

// markUnsupported notes why the command cannot be shipped, and returns that reason.
func (d *Draft) markUnsupported(reason error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unsupported == nil {
		d.unsupported = reason
	}
	return reason
}

// latestStepOn returns the latest step so far on a target, or nil.
func (d *Draft) latestStepOn(t Target) *Step {
	for _, s := range slices.Backward(d.Steps()) {
		if s.Target == t {
			return &s
		}
	}
	return nil
}

func (d *Draft) hasDeleted(t Target) bool {
	latest := d.latestStepOn(t)
	return latest != nil && latest.After == nil
}
