package helm

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change/plan"
	"github.com/kubedry/kubedry/internal/kube"
)

// Learner is an http.RoundTripper that passes Helm's requests to a twin, and notes its writes.
//
// A twin has placeholders in its Secrets. So the Secrets that a chart looks up are read from the real cluster,
// and the chart is rendered as it will be there. Nothing else reaches that cluster.
type Learner struct {
	twin, cluster http.RoundTripper
	reader        *reader

	mu     sync.Mutex
	writes []request
	// read has the objects that Helm has read by name.
	read     []plan.Target
	revision *Revision
	// applying is set once Helm has written a record, and so has rendered the chart.
	applying bool
	// forced has the objects whose fields Helm has handed to its server-side apply.
	forced sets.Set[plan.Target]
}

// NewLearner returns a learner for a twin of the real cluster, in which the release has that history.
func NewLearner(twin, cluster *rest.Config, before History) (*Learner, error) {
	reader, err := newReader(twin, before)
	realHost := kube.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		server, _, err := rest.DefaultServerUrlFor(cluster)
		if err != nil {
			return nil, err
		}
		req.URL.Scheme, req.URL.Host, req.Host = server.Scheme, server.Host, ""
		return cluster.Transport.RoundTrip(req)
	})
	return &Learner{twin: twin.Transport, cluster: realHost, reader: reader, forced: sets.New[plan.Target]()}, err
}

// RoundTrip implements http.RoundTripper.
func (l *Learner) RoundTrip(req *http.Request) (*http.Response, error) {
	q, err := l.reader.read(req)
	if err != nil {
		return nil, err
	}
	if l.note(q) {
		return q.sendTo(l.cluster)
	}
	return q.sendTo(l.twin)
}

// note keeps what a request tells. It reports whether the request is one with which a chart may look up Secrets.
func (l *Learner) note(q request) (looksUpSecrets bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case q.role == aboutRecord:
		l.applying = l.applying || q.writes()
		l.revision = cmp.Or(q.revision, l.revision)
	case q.movesOwnership():
		l.forced.Insert(q.Target)
	case q.writes():
		l.writes = append(l.writes, q)
	case q.verb == "get" && q.role == aboutObject && l.applying && !slices.Contains(l.read, q.Target):
		l.read = append(l.read, q.Target)
	case q.verb == "get" || q.verb == "list":
		return !l.applying && q.Is(kube.KindSecret)
	}
	return false
}

// Began reports whether Helm has come as far as to write its record of the release.
// A nil learner has seen nothing.
func (l *Learner) Began() bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.applying
}

// WroteHooks reports whether Helm has tried to create or delete a hook.
func (l *Learner) WroteHooks() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.writes, func(q request) bool { return q.role == aboutHook })
}

// Planned is what a command of Helm will do in the real cluster.
type Planned struct {
	// Steps has the writes that change something, hooks included.
	Steps []plan.Step
	// Hooks has the objects of Steps that are hooks.
	Hooks sets.Set[kube.Ref]
	// Unchanged has the release's other objects as they are now, each as its own Before and After.
	Unchanged []plan.Edit
	// Refusals has the writes that the server would refuse.
	Refusals []plan.Refusal
	// Revision is the one that Helm will create. It is nil for an uninstall.
	Revision *Revision
}

// Plan sends the writes that were learnt to the real cluster as dry runs. Helm must have ended.
// dryRuns may have earlier steps, which the result leaves out.
func (l *Learner) Plan(ctx context.Context, dryRuns *plan.Draft, client plan.Client) (Planned, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	planned := Planned{Hooks: sets.New[kube.Ref](), Revision: l.revision}
	earlier := len(dryRuns.Steps())
	// Only a hook is deleted once it has been created. Helm also sends a write again after some refusals.
	done, deleted := sets.New[plan.Target](), sets.New[plan.Target]()
	for _, q := range l.writes {
		isDeletion := q.Method == http.MethodDelete
		if done.Has(q.Target) && q.Object.Name != "" || isDeletion && deleted.Has(q.Target) {
			continue
		}
		if isDeletion {
			deleted.Insert(q.Target)
		} else {
			done.Insert(q.Target)
		}
		if err := dryRuns.AddFromCopy(ctx, l.stepFor(q)); err != nil && !plan.IsRefusal(err) {
			return Planned{}, errors.New(q.MaskCredentials(err.Error()))
		}
		if q.role == aboutHook {
			planned.Hooks.Insert(q.Object)
		}
	}
	planned.Steps = dryRuns.Steps()[earlier:]
	// Helm goes on if the namespace of --create-namespace, or a CRD of the directory crds, is there already.
	planned.Refusals = kube.Filter(dryRuns.Refusals(), func(r plan.Refusal) bool {
		return !apierrors.IsAlreadyExists(r.Err) || l.revision.Has(r.Object) || planned.Hooks.Has(r.Object)
	})
	for _, t := range l.read {
		isWritten := func(s plan.Step) bool { return s.Target == t }
		if !l.revision.Has(t.Object) || slices.ContainsFunc(dryRuns.Steps(), isWritten) {
			continue
		}
		now, err := client.Get(ctx, t)
		if err != nil {
			return Planned{}, err
		}
		if now != nil {
			planned.Unchanged = append(planned.Unchanged, plan.Edit{Target: t, Before: now, After: now})
		}
	}
	return planned, nil
}

// stepFor returns a request in the form in which its dry run shows what it will do.
func (l *Learner) stepFor(q request) plan.Step {
	step := q.Step
	switch {
	case q.role == aboutHook && q.Method == http.MethodPatch: // the old hook will be gone, but is there for a dry run
		step.Method = http.MethodPost
		step.ContentType = ""
		step.Query.Del("force")
	case l.forced.Has(q.Target): // the dry run would conflict with Helm's own earlier field manager
		step.Query.Set("force", "true")
	}
	return step
}
