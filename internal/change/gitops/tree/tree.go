// Package tree reads the files of one revision of a repository. A pull request is untrusted input, so no path and no
// link leads out of the repository. Encrypted values are read as placeholders.
package tree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	securefs "github.com/fluxcd/pkg/kustomize/filesys"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

// Tree is the files of one revision, in a directory.
type Tree struct {
	// Root is the directory at which the repository's paths start. It is absolute, and has no symbolic link in it.
	Root string
	// Boundary is the directory outside which nothing is read. If it is empty, that is Root.
	Boundary string
	// Edits has contents that take the place of those on disk, by the path from Root.
	Edits map[string][]byte
}

// Path returns where a path of the repository is on disk.
func (t *Tree) Path(name string) string { return filepath.Join(t.Root, name) }

// Name returns the path from Root of a file on disk.
func (t *Tree) Name(path string) string {
	name, _ := filepath.Rel(t.Root, path) // both are absolute
	return name
}

// Has reports whether the repository has a file or a directory.
func (t *Tree) Has(name string) bool {
	_, err := os.Stat(t.Path(name))
	return err == nil
}

// Walk calls visit for a directory and all below it, but for Git's own files. Its names are paths from Root.
func (t *Tree) Walk(dir string, visit func(name string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(t.Path(dir), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() != ".git":
			return visit(t.Name(path), entry)
		case entry.IsDir():
			return filepath.SkipDir
		}
		return nil
	})
}

// WithoutRoot returns a message in which the tree's files are named by their paths from Root.
func (t *Tree) WithoutRoot(message string) string {
	return strings.NewReplacer(t.Root+"/", "", t.Root, ".").Replace(message)
}

// Reader reads files of a Tree within the limits on input, and notes which those were.
// It is also the file system that Kustomize gets.
type Reader struct {
	filesys.FileSystem
	*Tree
	ctx    context.Context
	limits manifest.Reader
	// digests has one entry for each file that was read, by its path from Root.
	digests map[string][sha256.Size]byte
	// encrypted has the contents of those that SOPS has encrypted.
	encrypted map[string][]byte
}

// NewReader returns a Reader that has read nothing yet.
func (t *Tree) NewReader(ctx context.Context) (*Reader, error) {
	confined, err := securefs.MakeFsOnDiskSecureBuild(cmp.Or(t.Boundary, t.Root))
	if err != nil {
		return nil, err
	}
	return &Reader{
		FileSystem: confined, Tree: t, ctx: ctx,
		digests: map[string][sha256.Size]byte{}, encrypted: map[string][]byte{},
	}, nil
}

// Walk is that of the file system. Tree.Walk takes the repository's paths.
func (r *Reader) Walk(path string, visit filepath.WalkFunc) error {
	return r.FileSystem.Walk(path, visit)
}

// Read returns the content of a file of the repository.
func (r *Reader) Read(name string) ([]byte, error) { return r.ReadFile(r.Path(name)) }

// ReadFile is Read for a path on disk.
func (r *Reader) ReadFile(path string) ([]byte, error) {
	if !r.Exists(path) || r.IsDir(path) { // that includes all outside the boundary
		return r.FileSystem.ReadFile(path) // for its error
	}
	data, err := r.limits.KustomizeInput(r.ctx, path)
	if err != nil {
		return nil, err
	}
	name := r.Name(path)
	if edited, isEdited := r.Edits[name]; isEdited {
		data = edited
	}
	r.digests[name] = sha256.Sum256(data)
	if !IsEncrypted(data) {
		return data, nil
	}
	r.encrypted[name] = data
	return withPlaceholders(name, data), nil
}

// ReadAll reads every file at or below a path, so that Digest covers them. It passes over those that cannot be read.
func (r *Reader) ReadAll(name string) {
	_ = r.Tree.Walk(name, func(name string, entry fs.DirEntry) error {
		if !entry.IsDir() {
			_, _ = r.Read(name)
		}
		return nil
	})
}

// Include has the files that another Reader of the same Tree has read count as read by this one.
func (r *Reader) Include(other *Reader) {
	maps.Copy(r.digests, other.digests)
	maps.Copy(r.encrypted, other.encrypted)
}

// Files returns the paths from Root of the files that have been read, in order.
// The files of Kustomize's remote bases are not among them.
func (r *Reader) Files() []string {
	isRemote := func(name string) bool { return !r.Has(name) } // Kustomize has removed its clones
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.digests)), isRemote)
}

// Digest returns a digest of the names and contents of Files.
func (r *Reader) Digest() string {
	hash := sha256.New()
	for _, name := range r.Files() {
		fmt.Fprintf(hash, "%q %x\n", name, r.digests[name])
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
