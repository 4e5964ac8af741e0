// Package live reads a running cluster into a snapshot. Its client can send nothing but GET.
// A type that it may not or cannot list becomes a gap in the snapshot.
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
	"github.com/kubedry/kubedry/internal/kube"
)

// UserAgent is the user agent of the requests that copy a cluster.
const UserAgent = "kubedry"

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
	// OnProgress, which may be nil, is told how far the reading is. It gets one call at a time.
	OnProgress func(Progress)
}

// reader is the state of one Read.
type reader struct {
	Options
	*client
	// namespaces is where to try a type that may not be listed across the cluster.
	namespaces []string

	mu       sync.Mutex
	snapshot snapshot.Snapshot
	tally    tally
}

// Read copies the cluster that config points to, with its Secrets redacted. It fails if the server cannot be reached,
// refuses the user's credentials or lets the user list nothing. Any lesser failure becomes a gap.
func Read(ctx context.Context, config *rest.Config, o Options) (*snapshot.Snapshot, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	r := &reader{Options: o, client: c, namespaces: sets.List(sets.New(o.Namespaces...).Delete(""))}
	if err := r.readAllTypes(ctx); err != nil {
		return nil, err
	}
	s := &r.snapshot
	if len(s.Lists) == 0 {
		return nil, fmt.Errorf("this user may list nothing, in the cluster or in the namespaces %v; "+
			"name a namespace with -n, or see deploy/reader.yaml for the permissions", r.namespaces)
	}
	s.Taken = r.serverTime()
	if o.Kubelets {
		r.readKubeletConfigs(ctx)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.SortFunc(s.Lists, func(a, b snapshot.List) int { return compareTypes(a.Type, b.Type) })
	slices.SortFunc(s.Gaps, func(a, b snapshot.Gap) int { return compareTypes(a.Type, b.Type) })
	s.HelmReleases = o.HelmReleases
	if err := s.Redact(o.HelmReleases); err != nil {
		return nil, err
	}
	return s, nil
}

func compareTypes(a, b snapshot.Type) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource))
}

// readAllTypes reads every type that discovery lists, starting with those of readFirst.
func (r *reader) readAllTypes(ctx context.Context) error {
	remaining, err := r.discover(ctx)
	if err != nil {
		return err
	}
	r.tally = tally{kinds: Fraction{Total: len(remaining)}, objects: map[snapshot.Type]Fraction{}}
	for _, resources := range readFirst {
		inGroup := func(t snapshot.Type) bool { return isOneOf(t, resources) }
		if err := inParallel(ctx, kube.Filter(remaining, inGroup), r.readType); err != nil {
			return err
		}
		remaining = slices.DeleteFunc(remaining, inGroup)
	}
	remaining, err = r.atStorageVersions(remaining)
	if err != nil {
		return err
	}
	return inParallel(ctx, remaining, r.readType)
}

// isOneOf reports whether t is one of some of Kubernetes' own resources, and not another type of the same name.
func isOneOf(t snapshot.Type, resources []string) bool {
	return !t.IsCustom() && !t.IsMetrics() && slices.Contains(resources, t.Resource)
}

// inParallel calls do for each item, a few at a time. The first error cancels the context of the other calls.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelRequests)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// decoded returns the objects that have been read so far of some of Kubernetes' own resources.
func (r *reader) decoded(resources ...string) ([]snapshot.Object, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	lists := kube.Filter(r.snapshot.Lists, func(list snapshot.List) bool { return isOneOf(list.Type, resources) })
	part := snapshot.Snapshot{Lists: lists}
	return part.Objects()
}

// readFirst has the resources that are read before all others, one group after another. The first group says how to
// read the rest. Lists are not atomic, so dependents are read before their owners: whatever is created meanwhile then
// shows as an owner that has yet to act, and never as an orphan.
var readFirst = [][]string{
	{"customresourcedefinitions", "apiservices", "namespaces"},
	{"pods"},
	{"replicasets", "jobs", "controllerrevisions"},
}
