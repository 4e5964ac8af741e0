// Package live reads a running cluster into a snapshot. Its client can send
// nothing but GET, and goes on past whatever it may not or cannot read.
package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/kubedry/kubedry/internal/cluster/snapshot"
)

// maxParallelRequests is how many requests are in flight at once.
const maxParallelRequests = 4

// Options says what to read besides the objects.
type Options struct {
	// Namespaces is where to look for what may not be listed in all namespaces.
	Namespaces []string
	// Kubelets asks each node for its configuration.
	Kubelets bool
	// HelmReleases keeps the values of Helm's release Secrets. All others get placeholders.
	HelmReleases bool
	// OnProgress, which may be nil, is told how many of the kinds have been read.
	OnProgress func(done, total int)
}

type reader struct {
	Options
	*client
	// namespaces has the namespaces to try one by one.
	namespaces []string

	mu       sync.Mutex
	snapshot snapshot.Snapshot
	done     int
	total    int
}

// Read copies the cluster of config. It fails if the server cannot be reached,
// or turns the user's credentials down; anything less becomes a gap.
func Read(ctx context.Context, config *rest.Config, o Options) (*snapshot.Snapshot, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	r := &reader{Options: o, client: c, namespaces: sets.List(sets.New(o.Namespaces...).Delete(""))}
	types, err := r.discover(ctx)
	if err != nil {
		return nil, err
	}
	r.total = len(types)
	// Lists are not atomic. With dependents read before their owners, whatever
	// is made meanwhile shows as an owner that has yet to act, and never as an orphan.
	for _, turn := range [][]string{
		{"customresourcedefinitions", "apiservices", "namespaces"}, {"pods"}, {"replicasets", "jobs", "controllerrevisions"}, nil,
	} {
		var now, later []snapshot.Type
		for _, t := range types {
			if turn == nil || slices.Contains(turn, t.Resource) && !t.IsCustom() && !t.IsMetrics() {
				now = append(now, t)
			} else {
				later = append(later, t)
			}
		}
		if turn == nil {
			if now, err = r.atStorageVersions(now); err != nil {
				return nil, err
			}
		}
		if err := inParallel(ctx, now, r.readType); err != nil {
			return nil, err
		}
		types = later
	}
	if len(r.snapshot.Lists) == 0 {
		return nil, fmt.Errorf("this user may list nothing, in the cluster or in the namespaces %v; name a namespace with -n, or see deploy/reader.yaml for the permissions", r.namespaces)
	}
	r.snapshot.Taken = r.serverTime()
	if o.Kubelets {
		r.readKubeletConfigs(ctx)
	}
	byName := func(a, b snapshot.Type) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource))
	}
	slices.SortFunc(r.snapshot.Lists, func(a, b snapshot.List) int { return byName(a.Type, b.Type) })
	slices.SortFunc(r.snapshot.Gaps, func(a, b snapshot.Gap) int { return byName(a.Type, b.Type) })
	r.snapshot.HelmReleases = o.HelmReleases
	return &r.snapshot, cmp.Or(ctx.Err(), r.snapshot.Redact(o.HelmReleases))
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelRequests)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// decoded returns what has been read so far of some of Kubernetes' own resources.
func (r *reader) decoded(resources ...string) ([]snapshot.Object, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return (&snapshot.Snapshot{Lists: slices.DeleteFunc(slices.Clone(r.snapshot.Lists), func(l snapshot.List) bool {
		return l.IsCustom() || l.IsMetrics() || !slices.Contains(resources, l.Resource)
	})}).Objects()
}
