// Package pullrequest compares the working tree of a repository with a base revision. It renders both into a merge,
// and points findings to the lines that differ. It only reads the repository.
package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubedry/kubedry/internal/change/gitops/build"
	"github.com/kubedry/kubedry/internal/change/gitops/chart"
	"github.com/kubedry/kubedry/internal/change/gitops/git"
	"github.com/kubedry/kubedry/internal/change/gitops/tree"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
	"github.com/kubedry/kubedry/internal/textfmt"
)

// Options is the command line of a plan. Its paths are absolute, or start at the working directory.
type Options struct {
	Paths []string
	// Base is a revision or a directory. If it is empty, it is the merge base with the default branch.
	Base string
	// Release, ValuesFiles and Set are Helm's arguments for a chart below Paths.
	Release     string
	ValuesFiles []string
	Set         []string
	// RepositoryURLs has addresses of the repository besides those of its remotes.
	RepositoryURLs []string
	// Destination names the cluster to rehearse for, if the apps go to several.
	Destination string
	// Offline keeps charts and remote bases from being fetched from anywhere but loopback.
	Offline bool
}

// PullRequest is a working tree and its base. Close removes its temporary files.
type PullRequest struct {
	options    Options
	base, head *tree.Tree
	// workingDir is what the paths in messages and locations start at, and tempDir is what Close removes.
	workingDir, tempDir string
	repository          build.Repository
	charts              *chart.Fetcher
	// rendering has Paths and ValuesFiles as paths from the root.
	rendering build.Options

	// builder and the two revisions are those of the last call of Render.
	builder       *build.Builder
	before, after *build.Revision
}

// Open finds the repository and the base. Its errors say what to do.
func Open(ctx context.Context, options Options) (_ *PullRequest, err error) {
	p := &PullRequest{options: options, workingDir: realPath(".")}
	if p.tempDir, err = os.MkdirTemp("", "kubedry-plan-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	p.tempDir = realPath(p.tempDir)
	if err := p.findTrees(ctx); err != nil {
		return nil, err
	}
	p.charts = &chart.Fetcher{Offline: options.Offline, Dir: p.tempDir}
	p.repository.Dir, p.repository.Trees = p.tempDir, []*tree.Tree{p.base, p.head}
	p.repository.URLs = append(p.repository.URLs, options.RepositoryURLs...)
	return p, p.resolveArguments(ctx)
}

// Close removes the copy of the base, and all that was downloaded.
func (p *PullRequest) Close() { _ = os.RemoveAll(p.tempDir) }

// command returns a command line that compares the same paths with the same base.
func (p *PullRequest) command() string {
	const shortCommit = 12
	base := p.options.Base
	if commit := p.repository.Base.Commit; commit != "" {
		base = commit[:shortCommit]
	}
	words := slices.Concat([]string{"plan"}, p.options.Paths, []string{"--base", base})
	return strings.Join(textfmt.Each(words, textfmt.ShellWord), " ")
}

func (p *PullRequest) findTrees(ctx context.Context) error {
	first := realPath(p.options.Paths[0])
	repository, notInGit := git.Open(ctx, nearestDirectory(first))
	root, isRevision := p.workingDir, false
	if notInGit == nil {
		root = realPath(repository.Root)
		p.repository.Git, p.repository.URLs = repository, repository.RemoteURLs(ctx)
		_, isRevision = repository.Commit(ctx, p.options.Base)
	}
	p.head = &tree.Tree{Root: root}
	if info, err := os.Stat(p.options.Base); err == nil && info.IsDir() && !isRevision {
		return p.useDirectory(realPath(p.options.Base), first)
	}
	if notInGit != nil {
		return fmt.Errorf("%s is in no Git repository that can be read: %w. Without one, --base must be a directory",
			p.options.Paths[0], notInGit)
	}
	var err error
	if p.repository.Base, err = repository.FindBase(ctx, p.options.Base); err != nil {
		return err
	}
	p.base = &tree.Tree{Root: filepath.Join(p.tempDir, "base")}
	if err := os.Mkdir(p.base.Root, 0o700); err != nil {
		return err
	}
	return repository.Export(ctx, p.repository.Base.Commit, p.base.Root)
}

// useDirectory takes a directory as the base. That is an earlier copy of the repository, of the working directory, or
// of the only path: of whichever it has the most names in common with.
func (p *PullRequest) useDirectory(dir, first string) error {
	copies := []string{p.head.Root, p.workingDir}
	if len(p.options.Paths) == 1 {
		copies = append(copies, nearestDirectory(first))
	}
	copies = slices.DeleteFunc(copies, func(candidate string) bool { return !isBelow(first, candidate) })
	if len(copies) == 0 {
		return fmt.Errorf("%s is outside the working directory. Run kubedry at the top of what --base is a copy of",
			first)
	}
	root := slices.MaxFunc(copies, func(a, b string) int { return namesInCommon(a, dir) - namesInCommon(b, dir) })
	if root == dir {
		return errors.New("--base is the very directory that it would be compared with. Name an earlier copy of it")
	}
	p.base = &tree.Tree{Root: dir}
	if isBelow(root, p.head.Root) && root != p.head.Root { // both may use what is beside them, as overlays do
		p.head.Boundary = p.head.Root
		if isBelow(dir, p.head.Root) {
			p.base.Boundary = p.head.Root
		}
	}
	p.head.Root = root
	return nil
}

func namesInCommon(a, b string) (count int) {
	entries, _ := os.ReadDir(a) // what cannot be read has nothing in common
	for _, entry := range entries {
		if _, err := os.Lstat(filepath.Join(b, entry.Name())); err == nil {
			count++
		}
	}
	return count
}

// resolveArguments turns the paths and values files of the command line into paths from the root.
func (p *PullRequest) resolveArguments(ctx context.Context) error {
	p.rendering = build.Options{Release: p.options.Release, Set: p.options.Set}
	for _, given := range p.options.Paths {
		name := p.head.Name(realPath(given))
		if !filepath.IsLocal(name) {
			return fmt.Errorf("%s is outside %s. All paths must be in one repository", given, p.head.Root)
		}
		if !p.head.Has(name) && !p.base.Has(name) {
			return fmt.Errorf("the path %s exists neither in the working tree nor in the base. Check its spelling",
				given)
		}
		p.rendering.Paths = append(p.rendering.Paths, name)
	}
	for _, given := range p.options.ValuesFiles {
		file := build.ValuesFile{Name: p.head.Name(realPath(given))}
		if !filepath.IsLocal(file.Name) || !p.head.Has(file.Name) && !p.base.Has(file.Name) {
			data, err := new(manifest.Reader).Bytes(ctx, given)
			if err != nil {
				return fmt.Errorf("--values: %w", err)
			}
			file = build.ValuesFile{Name: given, Outside: append([]byte{}, data...)}
		}
		p.rendering.ValuesFiles = append(p.rendering.ValuesFiles, file)
	}
	return nil
}

// shown returns a path from the root as one from the working directory.
func (p *PullRequest) shown(name string) string {
	relative, _ := filepath.Rel(p.workingDir, p.head.Path(name)) // both are absolute
	return cmp.Or(relative, name)
}

// realPath returns a path as an absolute one with no symbolic links. The end of it need not exist.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // without a working directory, nothing can be read either
	if resolved, err := filepath.EvalSymlinks(path); err == nil || filepath.Dir(path) == path {
		return resolved
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}

// nearestDirectory returns a path if that is a directory, and otherwise the nearest one above it.
func nearestDirectory(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() || filepath.Dir(path) == path {
		return path
	}
	return nearestDirectory(filepath.Dir(path))
}

func isBelow(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
