package helm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// maxWrite bounds one write, with its dry run. It is a little more than the API server's own limit.
const maxWrite = 65 * time.Second

// Journal is told of each write before and after Helm makes it. If a call fails, the write is refused.
type Journal interface {
	// Making is called before the record of a new revision is sent.
	Making(revision Mark) error
	// SendingEdit is called with what a write is expected to do. It returns the write's number for Sent.
	SendingEdit(expected plan.Edit) (step int, err error)
	// Sent is as in plan.Journal.
	Sent(step int, edit *plan.Edit) error
}

// GateOptions says what a gate lets through.
type GateOptions struct {
	// Config leads to the real cluster. Helm's own requests go through Next, which leads there too.
	Config *rest.Config
	Next   http.RoundTripper
	// Before is the release's history before the run.
	Before  History
	Planned Planned
	// Check is called before the first write, and stops the run if it returns an error.
	Check func() error
	// CheckRevision is the same for the revision that Helm is about to create.
	CheckRevision func(*Revision) error
	Journal       Journal
	// Say is told of each write that has changed an object.
	Say func(string)
}

// Gate is an http.RoundTripper between Helm and the real cluster. It makes Helm's writes one at a time.
// After it has refused one, it refuses all.
type Gate struct {
	GateOptions
	client plan.Client
	reader *reader
	// lastWrite is when the latest write ended.
	lastWrite atomic.Pointer[time.Time]

	mu      sync.Mutex
	checked bool
	// pruned has the deletions of old records that wait until the new revision has passed its check.
	pruned []request
	// made is set once that has happened.
	made  *Mark
	wrote bool
	// hooks has the Jobs and pods that Helm has created as hooks.
	hooks []kube.Ref
	err   error
}

// NewGate returns a gate for one run of Helm.
func NewGate(o GateOptions) (*Gate, error) {
	client, err := plan.NewClient(o.Config)
	if err != nil {
		return nil, err
	}
	reader, err := newReader(o.Config, o.Before)
	return &Gate{GateOptions: o, client: client, reader: reader}, err
}

// Close waits for the write that is under way, and refuses all later ones.
// It reports whether anything may have been written, and returns why the gate refused a write, if it did.
func (g *Gate) Close() (wrote bool, refusal error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	refusal = g.err
	g.err = cmp.Or(g.err, errors.New("kubedry has stopped Helm"))
	return g.wrote, refusal
}

// Made returns the revision that Helm has begun to write, or nil.
func (g *Gate) Made() *Mark {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.made
}

// LastWrite returns when Helm's latest write ended, or zero.
func (g *Gate) LastWrite() time.Time { return ptr.Deref(g.lastWrite.Load(), time.Time{}) }

// Hooks returns the Jobs and the pods that Helm has created as hooks.
func (g *Gate) Hooks() []kube.Ref {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.hooks)
}

// RoundTrip implements http.RoundTripper.
func (g *Gate) RoundTrip(req *http.Request) (*http.Response, error) {
	q, err := g.reader.read(req)
	if err != nil {
		return nil, err
	}
	if req.Method == http.MethodGet {
		return q.sendTo(g.Next)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err == nil {
		g.err = g.admit(req.Context(), q)
	}
	defer func() { g.lastWrite.Store(new(time.Now())) }()
	// A write is seen through even if Helm is stopped meanwhile, so that the journal has its result.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), maxWrite)
	defer cancel()
	q.original = req.WithContext(ctx)
	switch {
	case g.err != nil:
		return kube.ErrorResponse(req, apierrors.NewBadRequest(g.err.Error()))
	case q.role == aboutRecord && q.Method == http.MethodDelete && g.made == nil && g.Planned.Revision != nil:
		g.pruned = append(g.pruned, q)
		return kube.JSONResponse(req, http.StatusOK, metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess,
		})
	case q.role == aboutObject && !q.movesOwnership():
		return g.writeObject(q)
	}
	response, answer, err := g.send(q)
	if q.role == aboutHook && q.Method != http.MethodDelete && q.Is(kube.KindJob, kube.KindPod) && answer != nil {
		g.hooks = append(g.hooks, q.Object.GroupKind().Of(answer))
	}
	if q.revision != nil && answer != nil {
		for _, old := range g.pruned {
			old.original = old.original.WithContext(ctx)
			_, _, _ = g.send(old) // the next upgrade prunes whatever is left
		}
	}
	return response, err
}

// admit returns why a write must not be made, or nil.
func (g *Gate) admit(ctx context.Context, q request) error {
	if !g.checked {
		g.checked = true
		if err := g.Check(); err != nil {
			return err
		}
	}
	if q.revision != nil {
		if err := g.CheckRevision(q.revision); err != nil {
			return err
		}
		g.made = new(q.revision.mark())
		return g.Journal.Making(*g.made)
	}
	isPlanned := slices.ContainsFunc(g.Planned.Steps, func(s plan.Step) bool {
		return s.Target == q.Target && s.Action() == report.Deleted
	})
	if q.role != aboutObject || q.Method != http.MethodDelete || isPlanned {
		return nil
	}
	now, err := g.client.Get(ctx, q.Target)
	if err != nil || now == nil {
		return err
	}
	return fmt.Errorf("%w: Helm would delete %s, which the plan did not show", plan.ErrStale, q.Object)
}

// writeObject makes a write to one of the release's objects, and journals it.
func (g *Gate) writeObject(q request) (*http.Response, error) {
	ctx := q.original.Context()
	now, err := g.client.Get(ctx, q.Target)
	if err != nil {
		return kube.ErrorResponse(q.original, err)
	}
	step := q.stepOn(now)
	if q.Method != http.MethodDelete {
		if step.After, err = g.client.Admit(ctx, step); err != nil {
			return kube.ErrorResponse(q.original, err)
		}
	}
	edit := step.Edit
	number, err := g.Journal.SendingEdit(edit)
	if err != nil {
		g.err = fmt.Errorf("keeping what undo needs: %w", err)
		return nil, g.err
	}
	response, answer, err := g.send(q)
	switch {
	case answer != nil:
		if edit.After != nil {
			edit.After = answer
		}
		g.err = g.Journal.Sent(number, &edit)
		if edit.Action() != report.Updated || len(edit.Fields()) > 0 {
			g.Say(fmt.Sprintf("%s %s", edit.Action(), edit.Object))
		}
	case err == nil && response.StatusCode < http.StatusInternalServerError:
		g.err = g.Journal.Sent(number, nil)
	}
	return response, err
}

// send passes a write on. It returns the object in the answer too, or nil unless the server has accepted the write.
func (g *Gate) send(q request) (*http.Response, *unstructured.Unstructured, error) {
	response, err := q.sendTo(g.Next)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(body))
	}
	if err != nil {
		g.wrote = true
		return nil, nil, err
	}
	refused := response.StatusCode >= http.StatusBadRequest
	g.wrote = g.wrote || !refused || response.StatusCode >= http.StatusInternalServerError
	if refused {
		return response, nil, nil
	}
	return response, decodeObject(body), nil
}
