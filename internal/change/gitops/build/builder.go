// Package build turns the files of one revision into apps. It starts at the paths that the user has named, and follows
// each object of Argo CD and Flux to the files or the chart that it stands for.
package build

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/chart"
	"github.com/kubedry/kubedry/internal/change/gitops/tree"
	"github.com/kubedry/kubedry/internal/kube"
	"github.com/kubedry/kubedry/internal/report"
)

// Options says what to render.
type Options struct {
	// Paths has files and directories, from the root of the repository.
	Paths []string
	// Namespace is that of the objects and releases below Paths that name none.
	Namespace string
	// Release, ValuesFiles and Set are Helm's arguments for a chart below Paths.
	Release     string
	ValuesFiles []ValuesFile
	Set         []string
}

// ValuesFile is an argument of --values.
type ValuesFile struct {
	// Name is a path from the root of the repository, unless Outside is set.
	Name string
	// Outside is the content of a file that is not in the repository, and so the same for each revision.
	Outside []byte
}

// Builder renders the revisions of one repository. It renders the same input only once, so that a chart with random
// values gives the same objects in each revision. It is safe for concurrent use.
type Builder struct {
	Options
	Repository *Repository
	Charts     *chart.Fetcher
	Cluster    Cluster

	mu             sync.Mutex
	kustomizations map[kustomizationKey]*builtKustomization
	charts         map[string]chart.Rendered
	usedCluster    bool
}

// UsedCluster reports whether anything that has been rendered may depend on Cluster.
func (b *Builder) UsedCluster() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.usedCluster
}

// Revision is what one revision renders to.
type Revision struct {
	Apps gitops.Apps
	// Failures has the error of each app that is Unrendered.
	Failures map[kube.Ref]error
	// Conflict is set if the paths define one thing in two ways, as those of two clusters do.
	Conflict    error
	Assumptions []report.Assumption

	// Entries has the files and directories below Paths that are applied as they are.
	// Parts has those that another one uses, such as the base of an overlay, or the path of an Application.
	Entries, Parts sets.Set[string]
}

// Context has what the other revision tells about the one that is built.
type Context struct {
	// Parts has files and directories that are not to be applied as they are, even if nothing uses them.
	Parts sets.Set[string]
	// Earlier has the apps of the base. What they have and this revision lacks is not looked for in the cluster.
	Earlier gitops.Apps
}

// Build renders a revision. An app that fails is in the result, so the only errors are those of reading directories.
func (b *Builder) Build(ctx context.Context, files *tree.Tree, other Context) (*Revision, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	entries, err := findEntries(files, b.Paths)
	if err != nil {
		return nil, err
	}
	parts := sets.New[string]()
	entries = slices.DeleteFunc(entries, func(e *entry) bool { return other.Parts.Has(e.name) })
	// Only rendering shows what is a part of something else. Each round drops such entries, until none is left.
	for followApps := false; ; {
		w := newWalk(ctx, b, files, other.Earlier)
		w.addEntries(entries)
		if followApps {
			w.followApps()
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		used := w.usedEntries(entries)
		parts = parts.Union(used)
		entries = slices.DeleteFunc(entries, func(e *entry) bool { return used.Has(e.name) })
		if followApps && len(used) == 0 {
			revision := w.result(entries)
			revision.Parts = parts
			return revision, nil
		}
		followApps = true
	}
}
