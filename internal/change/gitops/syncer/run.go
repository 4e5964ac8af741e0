package syncer

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/credential"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// run is a merge that has been started. Each app has a goroutine.
type run struct {
	*merge
	*change.Task
	recorder *change.Recorder
	// writer makes the requests of the change.
	writer *client
	turns  *turns
	// keptBy has, for each object of the new revision, an app that has it.
	keptBy map[kube.Ref]*gitops.App
	// refused has, for each app, the objects that were refused to kubectl. passedOver has those that an install of the
	// base gave up waiting for. The lock of turns guards both.
	refused    map[kube.Ref][]kube.Ref
	passedOver []kube.Ref

	// spotsAtStart is how many blind spots the merge had before it began.
	spotsAtStart int
	// steps counts requests and other progress, and polledSteps is its value at the last Poll.
	steps       atomic.Int64
	polledSteps int64
	// rests counts the times that the cluster has come to rest while the run went on.
	rests atomic.Int64
}

func (c *merge) Start(ctx context.Context) (change.Run, error) {
	recorder, err := change.NewRecorder(c.twin.Config())
	if err != nil {
		return nil, err
	}
	r := &run{
		merge: c, recorder: recorder, turns: newTurns(),
		keptBy: map[kube.Ref]*gitops.App{}, refused: map[kube.Ref][]kube.Ref{},
	}
	config := rest.CopyConfig(c.twin.Config())
	config.Transport = kube.RoundTripFunc(func(request *http.Request) (*http.Response, error) {
		r.steps.Add(1)
		return recorder.RoundTrip(request)
	})
	if r.writer, err = newClient(config); err != nil {
		return nil, err
	}
	for _, app := range kube.Filter(c.Head, func(app *gitops.App) bool { return app.Destination == c.Destination }) {
		for _, object := range app.Objects {
			r.keptBy[c.api.refOf(object)] = app
		}
	}
	c.hideCredentials(recorder)
	c.started, r.spotsAtStart = r, len(c.spots)
	r.Task = change.Go(ctx, r.syncAll)
	return r, nil
}

// hideCredentials tells the recorder of those that no request may show it first: Helm may quote a value in an error,
// and Flux may have put the value of a Secret that stays as it is into any object.
func (c *merge) hideCredentials(recorder *change.Recorder) {
	for _, app := range slices.Concat(c.Base, c.Head) {
		if app.Release != nil {
			recorder.Hide(credential.Distinctive(app.Release.Values)...)
		}
		for _, object := range app.Objects {
			if kube.RefOf(object).Is(kube.KindSecret) {
				recorder.HideSecret(object.Object)
			}
		}
	}
}

func (r *run) syncAll(ctx context.Context) error {
	var apps sync.WaitGroup
	start := func(app kube.Ref, work func() error) {
		r.turns.begin()
		apps.Go(func() { r.turns.end(app, work()) })
	}
	for _, app := range r.Head {
		start(app.Ref, func() error { return r.sync(ctx, app) })
	}
	for _, old := range r.Base { // any other app is removed by its parent
		if old.Definition == nil && r.Head.Find(old.Ref) == nil {
			start(old.Ref, func() error { return r.remove(ctx, old, nil) })
		}
	}
	apps.Wait()
	return nil
}

// sync brings one app to the new revision, once its parent has defined it and its dependencies are ready.
func (r *run) sync(ctx context.Context, app *gitops.App) error {
	old := r.Base.Find(app.Ref)
	if isDefined, err := r.awaitDefinition(ctx, app, old); !isDefined {
		return err
	}
	if old != nil && old.Destination != app.Destination { // what it has put into the other cluster stays there
		old = nil
	}
	switch {
	case app.Unrendered != "":
		return nil
	case app.Ref.Is(gitops.KindKustomization):
		return r.syncKustomization(ctx, app, old)
	case app.Ref.Is(gitops.KindHelmRelease):
		return r.syncHelmRelease(ctx, app, old)
	case !r.Alters(app.Ref):
		return nil
	case app.Ref.Is(gitops.KindApplication):
		return r.syncApplication(ctx, app, old)
	case app.Ref.Is(gitops.KindApplicationSet):
		return r.syncApplicationSet(ctx, app, old)
	case app.Release != nil:
		return r.syncRelease(ctx, app, old, nil)
	}
	return r.syncPath(ctx, app, old)
}

func (r *run) Poll() change.Activity {
	steps := r.steps.Load()
	activity := change.Activity{Waiting: r.Running(), Busy: steps != r.polledSteps, Removed: r.recorder.Removed()}
	r.polledSteps = steps
	return activity
}

// KeepWaiting ends every wait for an object once the cluster is at rest, since waiting on could show nothing more.
// Argo CD would wait for ever, and Flux may wait for an hour.
func (r *run) KeepWaiting(cluster change.ClusterState) bool {
	if cluster.AtRest && r.Running() {
		r.rests.Add(1)
		r.steps.Add(1)
	}
	return r.Running()
}

func (r *run) Abandon() {
	r.Task.Abandon()
	r.recorder.Close()
}

func (r *run) Record() change.Record {
	running, mask := r.Running(), r.recorder.MessageMasker()
	record := change.NewRecord(r.Intents()[0], r.recorder.Requests(mask)...)
	record.Running = running
	record.FailedSyncs = r.failures()
	for i, failed := range record.FailedSyncs {
		record.FailedSyncs[i].Message = mask(failed.Message)
	}
	return record
}

// failures returns the apps that have failed of themselves, each with those that it holds up.
func (r *run) failures() []change.FailedSync {
	var failures []change.FailedSync
	removed := kube.Filter(r.Base, func(old *gitops.App) bool { return r.Head.Find(old.Ref) == nil })
	apps := slices.Concat(r.Head, removed)
	for _, app := range apps {
		_, err := r.turns.outcome(app.Ref)
		if _, isHeld := errors.AsType[*heldUpError](err); err == nil || isHeld || errors.Is(err, context.Canceled) {
			continue
		}
		failed := change.FailedSync{App: app.Ref, Message: err.Error()}
		r.turns.update(func() { failed.Refused = slices.Clone(r.refused[app.Ref]) })
		failed.InBaseToo = r.failedInBase[app.Ref] == failed.Message
		if notReady, is := errors.AsType[*notReadyError](err); is {
			failed.WaitedFor = notReady.objects
			isNew := func(object kube.Ref) bool { return !slices.Contains(r.notReadyInBase, object) }
			failed.InBaseToo = !slices.ContainsFunc(notReady.objects, isNew)
		}
		for _, other := range r.Head {
			_, err := r.turns.outcome(other.Ref)
			if held, is := errors.AsType[*heldUpError](err); is && held.by == app.Ref && r.Alters(other.Ref) {
				failed.HoldsUp = append(failed.HoldsUp, other.Ref)
			}
		}
		failures = append(failures, failed)
	}
	return failures
}

func (r *run) Result() change.Result {
	mask := r.recorder.ValueMasker()
	r.mu.Lock()
	defer r.mu.Unlock()
	spots := slices.Clone(r.spots)
	// The apps have added theirs in no particular order.
	slices.SortStableFunc(spots[r.spotsAtStart:], func(a, b report.BlindSpot) int { return a.Object.Compare(b.Object) })
	for i := range spots {
		spots[i].Cause = mask(spots[i].Cause)
	}
	return change.Result{Command: mask(r.Command), BlindSpots: spots, Assumptions: slices.Clone(r.assumptions)}
}
