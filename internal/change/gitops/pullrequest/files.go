package pullrequest

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubedry/kubedry/internal/change/gitops/tree"
	"github.com/kubedry/kubedry/internal/cluster/manifest"
)

// changedFile is a file that differs between the revisions. A content is nil where a revision lacks the file.
type changedFile struct {
	name          string
	before, after []byte
}

func (f changedFile) isEncrypted() bool { return tree.IsEncrypted(f.after) }

// configExtensions has those of the files that some tool may make objects of.
var configExtensions = []string{".yaml", ".yml", ".jsonnet", ".libsonnet", ".cue", ".tpl", ".gotmpl", ".env"}

// changedFiles returns the files of configuration that differ, whether or not anything uses them.
func (p *PullRequest) changedFiles() []changedFile {
	names := sets.New[string]()
	for _, files := range []*tree.Tree{p.base, p.head} {
		_ = files.Walk(".", func(name string, entry fs.DirEntry) error { // what cannot be listed cannot be used either
			isOther := name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules" ||
				files.Path(name) == p.base.Root)
			if isOther && entry.IsDir() {
				return filepath.SkipDir
			}
			if !isOther && slices.Contains(configExtensions, filepath.Ext(name)) {
				names.Insert(name)
			}
			return nil
		})
	}
	return p.changedAmong(sets.List(names))
}

// changedAmong returns those of some files that differ.
func (p *PullRequest) changedAmong(names []string) []changedFile {
	var changed []changedFile
	for _, name := range names {
		file := changedFile{name: name, before: contentOf(p.base, name), after: contentOf(p.head, name)}
		if !bytes.Equal(file.before, file.after) {
			changed = append(changed, file)
		}
	}
	return changed
}

// contentOf returns a regular file as it is stored, or nil. It is only ever compared, and never shown.
func contentOf(files *tree.Tree, name string) []byte {
	info, err := os.Stat(files.Path(name))
	if err != nil || !info.Mode().IsRegular() || info.Size() > manifest.MaxInputSize {
		return nil
	}
	data, _ := os.ReadFile(files.Path(name))
	return data
}
