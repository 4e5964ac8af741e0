package syncer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// This file has the order in which apps go: after their parents and their dependencies, and again after a failure.

const (
	turnInterval = time.Second
	// An app that waits for others gives up when none has worked for so long. One that waits to try again does so
	// first, so that those which depend on it learn of its failure.
	patienceToRetry   = 5 * time.Second
	patienceForOthers = 15 * time.Second
)

// retryDelays is the start of Argo CD's default backoff. Flux has a longer interval, to the same end.
var retryDelays = []time.Duration{5 * time.Second, 10 * time.Second, 20 * time.Second, 40 * time.Second}

// turns knows which apps are at work, and how the others have ended.
type turns struct {
	mu sync.Mutex
	// working counts the apps that have neither ended nor wait for another. lastWork is when one last stopped working.
	working  int
	lastWork time.Time
	ended    map[kube.Ref]error
	// defined has the definitions that have been applied.
	defined sets.Set[kube.Ref]
}

func newTurns() *turns { return &turns{ended: map[kube.Ref]error{}, defined: sets.New[kube.Ref]()} }

func (t *turns) begin() { t.update(func() { t.working++ }) }
func (t *turns) pause() { t.update(func() { t.working, t.lastWork = t.working-1, time.Now() }) }

func (t *turns) end(app kube.Ref, err error) {
	t.update(func() { t.ended[app] = err })
	t.pause()
}

func (t *turns) update(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
}

// outcome reports whether an app has ended, and with what error.
func (t *turns) outcome(app kube.Ref) (hasEnded bool, err error) {
	t.update(func() { err, hasEnded = t.ended[app] })
	return hasEnded, err
}

func (t *turns) countEnded() (count int) {
	t.update(func() { count = len(t.ended) })
	return count
}

// define lets the apps start whose definitions are among some objects.
func (t *turns) define(objects []*unstructured.Unstructured) {
	t.update(func() {
		for _, object := range objects {
			t.defined.Insert(kube.RefOf(object))
		}
	})
}

func (t *turns) isDefined(app kube.Ref) (defined bool) {
	t.update(func() { defined = t.defined.Has(app) })
	return defined
}

// await waits for something that other apps bring about. It returns false once none has worked for patience.
func (t *turns) await(ctx context.Context, patience time.Duration, hasHappened func() bool) bool {
	if hasHappened() {
		return true
	}
	t.pause()
	defer t.begin()
	for change.Sleep(ctx, turnInterval) == nil {
		var isIdle bool
		t.update(func() { isIdle = t.working == 0 && time.Since(t.lastWork) > patience })
		if happened := hasHappened(); happened || isIdle {
			return happened
		}
	}
	return false
}

// heldUpError ends an app that cannot go on because another has failed.
type heldUpError struct{ by kube.Ref }

func (e *heldUpError) Error() string { return fmt.Sprintf("%s has failed", e.by) }

// heldUpBy returns the error of an app that needs another, which has ended with err.
func heldUpBy(other kube.Ref, err error) error {
	if held, is := errors.AsType[*heldUpError](err); is {
		return held
	}
	if err == nil {
		return nil
	}
	return &heldUpError{by: other}
}

// awaitDefinition waits until an app's parent has applied its new definition, and reports whether that has happened.
func (r *run) awaitDefinition(ctx context.Context, app, old *gitops.App) (bool, error) {
	if app.Definition == nil || app.Parent == app.Ref || r.Head.Find(app.Parent) == nil ||
		old != nil && old.IsDefinedAs(app) {
		return true, nil
	}
	r.turns.await(ctx, patienceForOthers, func() bool {
		hasEnded, _ := r.turns.outcome(app.Parent)
		return hasEnded || r.turns.isDefined(app.Ref)
	})
	// A parent that has not ended waits for this app in turn. A real cluster has then had that app from elsewhere.
	hasEnded, err := r.turns.outcome(app.Parent)
	if r.isInstall || !hasEnded || r.turns.isDefined(app.Ref) {
		return true, nil
	}
	return false, heldUpBy(app.Parent, err)
}

// awaitApps waits until some apps have ended, and returns an error unless all have ended well.
func (r *run) awaitApps(ctx context.Context, apps []kube.Ref) error {
	for _, app := range apps {
		r.turns.await(ctx, patienceForOthers, func() bool {
			hasEnded, _ := r.turns.outcome(app)
			return hasEnded
		})
		hasEnded, err := r.turns.outcome(app)
		switch {
		case r.isInstall:
		case ctx.Err() != nil:
			return ctx.Err()
		case !hasEnded:
			return fmt.Errorf("it waits for %s, and the apps wait for each other in a circle", app)
		case err != nil:
			return heldUpBy(app, err)
		}
	}
	return nil
}

// awaitDependencies waits for what an app's dependsOn names. old is nil for a new app.
func (r *run) awaitDependencies(ctx context.Context, app, old *gitops.App) error {
	var inGit []kube.Ref
	earlier := dependenciesOf(old)
	for _, dependency := range dependenciesOf(app) {
		inTwin := stub(app.Definition.GetAPIVersion(), dependency.Kind, dependency.Namespace, dependency.Name)
		switch {
		case r.Head.Find(dependency) != nil:
			inGit = append(inGit, dependency)
		case r.Base.Find(dependency) != nil:
			return fmt.Errorf("it depends on %s, which is removed", dependency)
		case r.isInstall || slices.Contains(earlier, dependency) || r.api.live(ctx, inTwin) != nil:
		case r.isBuiltIn() || slices.Contains(r.assumedGroups, dependency.Group) ||
			r.twin.Gaps().MayHide(dependency.GroupKind(), dependency.Namespace):
			r.note(report.BlindSpot{Object: app.Ref, Decisive: true, Summary: fmt.Sprintf("It depends on %s, which is "+
				"neither below the paths nor in the source. Flux applies nothing unless that is ready.", dependency)})
		default:
			return fmt.Errorf("it depends on %s, which does not exist", dependency)
		}
	}
	err := r.awaitApps(ctx, inGit)
	if _, isHeld := errors.AsType[*heldUpError](err); !isHeld && !r.Alters(app.Ref) {
		return nil // a circle is the fault of the app that has changed, if any has
	}
	return err
}

// permanentError is a failure that the tool does not try again.
type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// retry calls apply until it succeeds. Argo CD and Flux go on trying, and so get over what another app has yet to
// create. After the first few tries this makes one more only when another app has ended.
func (r *run) retry(ctx context.Context, apply func() error) error {
	for try := 0; ; try++ {
		ended := r.turns.countEnded()
		err := apply()
		if _, isPermanent := errors.AsType[permanentError](err); err == nil || isPermanent {
			return err
		}
		if try < len(retryDelays) {
			_ = change.Sleep(ctx, retryDelays[try]) // its error is that of ctx
		} else if !r.turns.await(ctx, patienceToRetry, func() bool { return r.turns.countEnded() > ended }) {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}
