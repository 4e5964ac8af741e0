package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/build"
	"github.com/kubedry/kubedry/internal/change/gitops/tree"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

// Render renders both revisions for a cluster. namespace is that of the objects below the paths that name none.
// It fails if the working tree has a mistake that the base does not.
func (p *PullRequest) Render(ctx context.Context, cluster build.Cluster, namespace string) (*gitops.Merge, error) {
	repository := p.repository
	p.builder = &build.Builder{Options: p.rendering, Repository: &repository, Charts: p.charts, Cluster: cluster}
	p.builder.Namespace = namespace
	var err error
	if p.before, p.after, err = p.buildBoth(ctx, p.head); err != nil {
		return nil, err
	}
	if err := p.checkPathsHaveObjects(); err != nil {
		return nil, err
	}
	return p.compare(p.before, p.after)
}

// UsedCluster reports whether the last call of Render might give something else for another cluster.
func (p *PullRequest) UsedCluster() bool { return p.builder.UsedCluster() }

// RenderEdited repeats the last call of Render as if some files had other contents. Their paths are absolute.
func (p *PullRequest) RenderEdited(ctx context.Context, contents map[string][]byte) (*gitops.Merge, error) {
	edited := &tree.Tree{Root: p.head.Root, Boundary: p.head.Boundary, Edits: map[string][]byte{}}
	for path, content := range contents {
		edited.Edits[p.head.Name(path)] = content
	}
	before, after, err := p.buildBoth(ctx, edited)
	if err != nil {
		return nil, err
	}
	return p.compare(before, after)
}

func (p *PullRequest) buildBoth(ctx context.Context, head *tree.Tree) (before, after *build.Revision, err error) {
	var other build.Context
	for {
		if before, err = p.builder.Build(ctx, p.base, build.Context{Parts: other.Parts}); err != nil {
			return nil, nil, err
		}
		other.Earlier = before.Apps
		if after, err = p.builder.Build(ctx, head, other); err != nil {
			return nil, nil, err
		}
		// A directory that is dropped from an overlay, or whose Application is removed, is still there.
		// That does not make it something to apply.
		leftBehind := before.Parts.Intersection(after.Entries).Union(after.Parts.Intersection(before.Entries))
		if len(leftBehind) == 0 {
			return before, after, nil
		}
		other.Parts = leftBehind.Union(other.Parts)
	}
}

func (p *PullRequest) checkPathsHaveObjects() error {
	apps := slices.Concat(p.before.Apps, p.after.Apps)
	var problems []error
	for i, path := range p.rendering.Paths {
		if manifest.IsKustomization(path) || filepath.Base(path) == "Chart.yaml" {
			path = filepath.Dir(path)
		}
		isInPath := func(file string) bool { return isBelow(file, path) }
		givesSomething := func(app *gitops.App) bool {
			return (len(app.Objects) > 0 || app.Unrendered != "") && slices.ContainsFunc(app.Files, isInPath)
		}
		if !slices.ContainsFunc(apps, givesSomething) {
			problems = append(problems, fmt.Errorf("the path %s has no Kubernetes objects, "+
				"in the working tree or in the base. "+
				"Name a directory with manifests, a kustomization, a chart, or objects of Argo CD or Flux",
				p.options.Paths[i]))
		}
	}
	isRelease := func(app *gitops.App) bool { return app.Ref.Is(gitops.KindRelease) }
	hasHelmFlags := p.options.Release != "" || len(p.options.ValuesFiles)+len(p.options.Set) > 0
	if hasHelmFlags && len(problems) == 0 && !slices.ContainsFunc(apps, isRelease) {
		return errors.New("--values, --set and --release are for a chart that a path names, and no path names one")
	}
	return errors.Join(problems...)
}

// Written is the objects of one app, with the files that they may be written in.
type Written struct {
	Objects []*unstructured.Unstructured
	// Dir is the directory that the app is rendered from. Files has the contents of its files by their absolute paths.
	Dir   string
	Files map[string][]byte
}

// Editable returns the apps of the working tree whose objects are written in manifests, and not made by a chart.
// Encrypted files are left out.
func (p *PullRequest) Editable(ctx context.Context) []Written {
	var all []Written
	for _, app := range p.after.Apps {
		reader, err := p.head.NewReader(ctx)
		if err != nil || app.Release != nil {
			continue
		}
		written := Written{Objects: app.Objects, Dir: p.head.Path(app.Dir), Files: map[string][]byte{}}
		for _, name := range app.Files {
			if data, err := reader.Read(name); err == nil && !slices.Contains(reader.EncryptedFiles(), name) {
				written.Files[p.head.Path(name)] = data
			}
		}
		all = append(all, written)
	}
	return all
}
