package build

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/git"
	"github.com/kubedry/kubedry/internal/change/gitops/tree"
	"github.com/kubedry/kubedry/internal/kube"
)

// Repository tells which addresses and revisions in Argo CD's and Flux's objects mean the files that are planned.
type Repository struct {
	// Git is nil if the files are in no Git repository.
	Git *git.Repository
	// Base is what the working tree is compared with.
	Base git.Base
	// URLs has the addresses that the repository is known by.
	URLs []string
	// Trees has the files of the base, and the working tree.
	Trees []*tree.Tree
	// Dir is a temporary directory for the files of other revisions.
	Dir string

	// isNamed is set once an object has been seen to use one of URLs, and guessed is the address that is otherwise
	// taken to be the repository's.
	isNamed bool
	guessed string
	commits map[string]*tree.Tree
}

// canonicalURL returns what all the ways to write a repository's address have in common: its host and its path.
func canonicalURL(address string) string {
	if !strings.Contains(address, "://") { // as in git@host:path
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	if parsed, err := url.Parse(address); err == nil {
		address = parsed.Hostname() + path.Clean(parsed.Path)
	}
	return strings.ToLower(strings.TrimSuffix(address, ".git"))
}

func (r *Repository) hasURL(address string) bool {
	return slices.ContainsFunc(r.URLs, func(own string) bool { return canonicalURL(own) == canonicalURL(address) })
}

// recognise notes whether an object names the repository by one of its known addresses.
func (r *Repository) recognise(object *unstructured.Unstructured) {
	if !gitops.IsFollowed(kube.RefOf(object)) {
		return
	}
	for _, field := range []string{"spec.url", "spec.source.repoURL", "spec.template.spec.source.repoURL"} {
		r.isNamed = r.isNamed || r.hasURL(kube.StringField(object, strings.Split(field, ".")...))
	}
}

// isAt reports whether an address means this repository, given a path that is wanted from there.
// A fork, a mirror and a checkout with no remote have other addresses than their objects use. So until a known address
// has turned up, the first one whose path exists here is taken for the repository's own.
func (r *Repository) isAt(address, wanted string) bool {
	if r.hasURL(address) {
		r.isNamed = true
		return true
	}
	address, wanted = canonicalURL(address), filepath.Join(".", wanted)
	if r.guessed != "" || r.isNamed {
		return address == r.guessed
	}
	hasSameName := func(own string) bool { return path.Base(canonicalURL(own)) == path.Base(address) }
	if wanted == "." && len(r.URLs) > 0 && !slices.ContainsFunc(r.URLs, hasSameName) { // every repository has that
		return false
	}
	if slices.ContainsFunc(r.Trees, func(files *tree.Tree) bool { return files.Has(wanted) }) {
		r.guessed = address
	}
	return address == r.guessed
}

// gitSource is a revision of some Git repository, and a path that is wanted from it.
type gitSource struct{ url, revision, path string }

// readerOf returns a reader of the files that a source means. That is the app's own reader if they are those of the
// revision that is being built.
func (w *walk) readerOf(r *rendering, source gitSource) (*tree.Reader, error) {
	wanted := filepath.Join(".", source.path)
	if !filepath.IsLocal(wanted) {
		return nil, fmt.Errorf("the path %s leads out of its repository", source.path)
	}
	if !w.Repository.isAt(source.url, wanted) {
		if wanted != "." {
			r.reader.ReadAll(wanted) // in case this is the repository after all
		}
		return nil, gitops.Unavailable("its files are in another repository, %s. If that is this one, give --repo-url",
			source.url)
	}
	if !w.Repository.hasURL(source.url) {
		w.assume("This is taken to be the repository's own address, though no remote has it", source.url)
	}
	other, err := w.Repository.treeAt(w.ctx, source.revision)
	if err != nil {
		r.reader.ReadAll(wanted) // in case the pull request goes to that branch
		return nil, err
	}
	if other == nil {
		return r.reader, nil
	}
	w.assume("These follow a revision that the pull request does not go to, and are rendered from that",
		fmt.Sprintf("%s (%s)", r.Ref, source.revision))
	r.Inputs = digestOf(r.Inputs, other.Root)
	return other.NewReader(w.ctx)
}

// treeAt returns the files of a revision. It returns nil if that is a branch which the working tree is merged into.
func (r *Repository) treeAt(ctx context.Context, revision string) (*tree.Tree, error) {
	branch := strings.TrimPrefix(revision, "refs/heads/")
	if branch == "" || branch == "HEAD" || slices.Contains(r.Base.Branches, branch) {
		return nil, nil
	}
	var commit string
	var found bool
	if r.Git != nil {
		if commit, found = r.Git.BranchTip(ctx, branch); found && commit == r.Base.Commit {
			return nil, nil
		} else if !found {
			commit, found = r.Git.Commit(ctx, revision)
		}
	}
	switch {
	case !found && (branch == "main" || branch == "master"):
		return nil, nil
	case !found:
		return nil, gitops.Unavailable("it follows the revision %s, which this checkout lacks. Fetch that", revision)
	case r.commits[commit] != nil:
		return r.commits[commit], nil
	}
	files := &tree.Tree{Root: filepath.Join(r.Dir, commit)}
	if err := os.Mkdir(files.Root, 0o700); err != nil {
		return nil, err
	}
	if r.commits == nil {
		r.commits = map[string]*tree.Tree{}
	}
	r.commits[commit] = files
	return files, r.Git.Export(ctx, commit, files.Root)
}
