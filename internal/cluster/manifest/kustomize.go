package manifest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// Kustomize builds the kustomization in dir, with the options of kubectl's -k.
// The files that it reads count towards the Reader's limits.
func (r *Reader) Kustomize(ctx context.Context, dir string) (File, error) {
	built, err := r.buildKustomization(ctx, dir)
	if err != nil {
		return File{}, File{Name: dir}.locateError(err)
	}
	return decode(dir, bytes.NewReader(built))
}

func (r *Reader) buildKustomization(ctx context.Context, dir string) ([]byte, error) {
	files := &limitedFiles{
		FileSystem: filesys.MakeFsOnDisk(),
		read:       func(path string) ([]byte, error) { return r.KustomizeInput(ctx, path) },
	}
	built, err := runKustomize(krusty.MakeDefaultOptions(), files, dir)
	return built, cmp.Or(files.failure, err)
}

// kustomizeLock keeps builds apart, since Kustomize has a schema that is global.
var kustomizeLock sync.Mutex

// BuildKustomization builds the kustomization in dir as Flux does: it may use any file that files lets it read.
func BuildKustomization(files filesys.FileSystem, dir string) ([]byte, error) {
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	return runKustomize(options, files, dir)
}

func runKustomize(options *krusty.Options, files filesys.FileSystem, dir string) (built []byte, err error) {
	kustomizeLock.Lock()
	defer kustomizeLock.Unlock()
	defer func() {
		if problem := recover(); problem != nil { // it panics on some malformed objects
			err = fmt.Errorf("kustomize failed on this input: %v", problem)
		}
	}()
	options.Reorder = krusty.ReorderOptionLegacy
	resources, err := krusty.MakeKustomizer(options).Run(files, dir)
	if err != nil {
		return nil, WithoutQuotedInput(err)
	}
	return resources.AsYaml()
}

// IsKustomization reports whether a file has one of the names that Kustomize looks for.
func IsKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// KustomizationIn returns the path of the kustomization in a directory, or "" if that has none.
func KustomizationIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// limitedFiles is the file system that kustomize gets. It reads each file within a Reader's limits.
type limitedFiles struct {
	filesys.FileSystem
	read func(path string) ([]byte, error)
	// failure is the first error of read. Kustomize tries such a file as a directory next, and reports that error
	// instead: see accumulateResources in sigs.k8s.io/kustomize/api/internal/target/kusttarget.go.
	failure error
}

func (f *limitedFiles) ReadFile(path string) ([]byte, error) {
	if !f.Exists(path) || f.IsDir(path) {
		return f.FileSystem.ReadFile(path) // for its error
	}
	if f.failure != nil {
		return nil, f.failure
	}
	data, err := f.read(path)
	f.failure = err
	return data, err
}

// KustomizeInput reads a file for kustomize, and checks its aliases before kustomize can expand them.
func (r *Reader) KustomizeInput(ctx context.Context, path string) ([]byte, error) {
	data, err := r.Bytes(ctx, path)
	if err != nil {
		return nil, err
	}
	if err := r.aliases.check(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if !IsKustomization(path) {
		return data, nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		return data, nil // kustomize will report the syntax error
	}
	if err := r.checkInlineYAML(&root); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// checkInlineYAML checks the aliases in the strings of a kustomization, since its inline patches are YAML themselves.
func (r *Reader) checkInlineYAML(node *yaml.Node) error {
	for _, inner := range node.Content {
		if err := r.checkInlineYAML(inner); err != nil {
			return err
		}
	}
	return r.aliases.checkDocument([]byte(node.Value))
}
