// Package syncer makes a merge in a twin. Each app is applied as its tool would apply it: Flux's with Flux's library,
// releases with Helm's actions, and those of Argo CD and of plain paths with kubectl. All of it runs on the twin's
// clock.
package syncer

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/change"
	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/cluster/leftout"
	"github.com/kubedry/kubedry/internal/cluster/snapshot"
	"github.com/kubedry/kubedry/internal/cluster/source"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Twin is what a merge needs of a twin.
type Twin interface {
	// Config returns the administrator's client configuration, which has a Transport.
	Config() *rest.Config
	// Dir returns a private directory for kubectl's input files.
	Dir() string
	Source() source.Source
	Gaps() snapshot.Gaps
	// LeftOut is nil unless the twin has only a slice of its source. That has the objects of the altered apps.
	LeftOut() *leftout.Expanded
}

// SetUp makes a change that the report is not about, and lets the cluster come to rest. With nil it only does the
// latter.
type SetUp func(context.Context, change.Change) error

// Prepare gets a twin ready for a merge, and returns the merge as a change.
// The built-in cluster is given the base revision. Of any other source, it notes how that differs from the base.
func Prepare(ctx context.Context, m *gitops.Merge, twin Twin, setUp SetUp) (change.Change, error) {
	api, err := newClient(twin.Config())
	if err != nil {
		return nil, err
	}
	c := &merge{Merge: m, twin: twin, api: api, stores: new(sync.Map)}
	c.spots, c.assumptions = slices.Clone(m.BlindSpots), slices.Clone(m.Assumptions)
	if m.IsEmpty() && c.isBuiltIn() {
		return c, nil
	}
	present, absent := c.splitBase(ctx)
	if err := c.assumeWhatGitLacks(ctx); err != nil {
		return nil, err
	}
	if len(absent) > 0 {
		if err := c.install(ctx, absent, setUp); err != nil {
			return nil, err
		}
	}
	c.noteDrift(ctx, present)
	c.recordBaseAsApplied(ctx, present)
	return c, change.Sleep(ctx, time.Second) // by then the controllers have seen that
}

// merge is a gitops.Merge that is bound to a twin.
type merge struct {
	*gitops.Merge
	twin Twin
	// api makes requests that are no part of the change.
	api *client
	// isInstall is set if this only sets up the base of another merge. It then goes on past whatever it can.
	isInstall bool
	// installedBase is set if the twin was given more of the base than the objects of the tools.
	installedBase bool
	// failedInBase has the error of each app that failed meanwhile.
	failedInBase map[kube.Ref]string
	// notReadyInBase has the objects that were waited for in vain meanwhile.
	notReadyInBase []kube.Ref
	// assumedGroups has the API groups that the twin was given without their controllers.
	assumedGroups []string
	// stores has Helm's history of each release, by its KindRelease. The install of the base shares it.
	stores *sync.Map
	// started is the run, once there is one.
	started *run

	mu          sync.Mutex
	spots       []report.BlindSpot
	assumptions []report.Assumption
}

func (c *merge) isBuiltIn() bool { return c.twin.Source().Copy == nil }

// isPlayed reports whether an app's objects are known, and belong in the twin.
// The Applications of an ApplicationSet are followed, and never written.
func (c *merge) isPlayed(app *gitops.App) bool {
	return app != nil && app.Unrendered == "" && app.Destination == c.Destination &&
		!app.Ref.Is(gitops.KindApplicationSet)
}

// objectsOf returns the objects that some apps put into the twin.
func (c *merge) objectsOf(apps gitops.Apps) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, app := range kube.Filter(apps, c.isPlayed) {
		objects = append(objects, app.Objects...)
	}
	return objects
}

func (c *merge) note(spot report.BlindSpot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.spots, spot) {
		c.spots = append(c.spots, spot)
	}
}

func (c *merge) assume(summary, subject string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.assumptions = gitops.Assume(c.assumptions, summary, subject)
}

func (c *merge) Intents() []change.Intent {
	intent := change.Intent{
		Name: "the merge", Command: "plan", Removal: change.RemovalByPrune,
		FromGit: true, InstalledBase: c.installedBase, AssumedGroups: c.assumedGroups,
	}
	follows := sets.New[kube.Ref]()
	for _, app := range slices.Concat(c.Base, c.Head) {
		for _, object := range app.Objects {
			if ref := kube.RefOf(object); gitops.IsFollowed(ref) {
				follows.Insert(ref)
			}
		}
	}
	for _, app := range c.Head { // one that changes has a blind spot of its own
		if app.Unrendered != "" && !c.Alters(app.Ref) {
			follows.Delete(app.Ref)
		}
	}
	intent.Follows = slices.SortedFunc(maps.Keys(follows), kube.Ref.Compare)
	return []change.Intent{intent}
}
