package chart

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/kubedry/kubedry/internal/change/gitops"
	"github.com/kubedry/kubedry/internal/change/gitops/tree"
)

// maxDepth ends a chain of charts that depend on each other.
const maxDepth = 10

// IsAt reports whether a path of a repository is a chart's directory, or a packaged chart.
func IsAt(files *tree.Tree, name string) bool {
	return files.Has(filepath.Join(name, chartutil.ChartfileName)) || filepath.Ext(name) == ".tgz"
}

// Load reads the chart at a path of a repository. It adds the dependencies that the chart's directory lacks, as
// helm dependency build would.
func (f *Fetcher) Load(reader *tree.Reader, name string) (gitops.Chart, error) {
	return f.load(reader, name, 0)
}

func (f *Fetcher) load(reader *tree.Reader, name string, depth int) (gitops.Chart, error) {
	if depth > maxDepth {
		return nil, errors.New("the charts depend on each other in a circle")
	}
	if !reader.IsDir(reader.Path(name)) {
		packaged, err := reader.Read(name)
		if err != nil {
			return nil, err
		}
		return archive.LoadArchiveFiles(bytes.NewReader(packaged))
	}
	if err := checkLinks(reader, name); err != nil {
		return nil, err
	}
	// Helm says which files count. They are then read through the reader, which notes them and has their edits.
	onDisk, err := loader.LoadDir(reader.Path(name))
	if err != nil {
		reader.ReadAll(name)
		return nil, err
	}
	var files gitops.Chart
	for _, file := range onDisk.Raw {
		data, err := reader.Read(filepath.Join(name, file.Name))
		if err != nil {
			return nil, err
		}
		files = append(files, &archive.BufferedFile{Name: file.Name, Data: bytes.TrimPrefix(data, []byte("\uFEFF"))})
	}
	added := map[string]bool{}
	for _, dependency := range onDisk.Metadata.Dependencies {
		version := lockedVersion(onDisk, dependency)
		dir := fmt.Sprintf("charts/%s-%x/", dependency.Name, version)
		if added[dir] || hasDependency(onDisk, dependency.Name, version) {
			continue
		}
		more, err := f.dependency(reader, name, dependency, version, depth)
		if err != nil {
			return nil, fmt.Errorf("its dependency %s: %w", dependency.Name, err)
		}
		added[dir] = true
		files = slices.DeleteFunc(files, func(file *archive.BufferedFile) bool { return isPackageOf(file, dependency) })
		for _, file := range more {
			files = append(files, &archive.BufferedFile{Name: dir + file.Name, Data: file.Data})
		}
	}
	return files, nil
}

// checkLinks refuses a chart with a link that leads out of the repository. Helm would follow that.
func checkLinks(reader *tree.Reader, dir string) error {
	return reader.Tree.Walk(dir, func(name string, entry fs.DirEntry) error {
		if entry.Type()&fs.ModeSymlink != 0 && !reader.Exists(reader.Path(name)) {
			return fmt.Errorf("the link %s leads to nothing in the repository", name)
		}
		return nil
	})
}

// lockedVersion returns the version of a dependency that Chart.lock has, unless Chart.yaml has moved on from that.
func lockedVersion(parent *chartv2.Chart, dependency *chartv2.Dependency) string {
	if parent.Lock != nil {
		for _, locked := range parent.Lock.Dependencies {
			if locked.Name == dependency.Name && chartutil.IsCompatibleRange(dependency.Version, locked.Version) {
				return locked.Version
			}
		}
	}
	return dependency.Version
}

func hasDependency(parent *chartv2.Chart, name, version string) bool {
	return slices.ContainsFunc(parent.Dependencies(), func(c *chartv2.Chart) bool {
		return c.Name() == name && (version == "" || chartutil.IsCompatibleRange(version, c.Metadata.Version))
	})
}

// isPackageOf reports whether a file is some version of a dependency, as helm dependency build leaves it.
func isPackageOf(file *archive.BufferedFile, dependency *chartv2.Dependency) bool {
	matches, _ := filepath.Match("charts/"+dependency.Name+"-[0-9v]*.tgz", file.Name) // a chart's name is no pattern
	return matches
}

func (f *Fetcher) dependency(
	reader *tree.Reader, parent string, dependency *chartv2.Dependency, version string, depth int,
) (gitops.Chart, error) {
	if path, isLocal := strings.CutPrefix(dependency.Repository, "file://"); isLocal {
		return f.load(reader, filepath.Join(parent, path), depth+1)
	}
	if dependency.Repository == "" {
		return nil, fmt.Errorf("charts/ has no version %s of it, and Chart.yaml names no repository", version)
	}
	return f.Fetch(Address{Repository: dependency.Repository, Name: dependency.Name, Version: version})
}
