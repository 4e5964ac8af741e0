package manifest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// Kustomize builds the kustomization in dir, with the options of kubectl's -k. The files that it reads count towards the limits.
func (r *Reader) Kustomize(ctx context.Context, dir string) (File, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	files := &limitedFiles{FileSystem: filesys.MakeFsOnDisk(), read: func(path string) ([]byte, error) { return r.kustomizeInput(ctx, path) }}
	resources, err := krusty.MakeKustomizer(options).Run(files, dir)
	var built []byte
	if err = cmp.Or(files.failure, err); err == nil {
		built, err = resources.AsYaml()
	}
	if err != nil {
		return File{}, File{Name: dir}.locateError(err)
	}
	return decode(dir, bytes.NewReader(built))
}

// limitedFiles is the disk as kustomize sees it.
type limitedFiles struct {
	filesys.FileSystem
	read func(path string) ([]byte, error)
	// failure is the first refusal. Kustomize would take the file for a directory next, and report that instead.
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

func (r *Reader) kustomizeInput(ctx context.Context, path string) ([]byte, error) {
	data, err := r.Bytes(ctx, path)
	if err != nil {
		return nil, err
	}
	err = r.aliases.check(data)
	var root yaml.Node
	if err == nil && slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) && yaml.Unmarshal(data, &root) == nil {
		err = r.checkInlineYAML(&root)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// checkInlineYAML checks the strings of a kustomization, since those of its patches are YAML themselves.
func (r *Reader) checkInlineYAML(node *yaml.Node) error {
	for _, inner := range node.Content {
		if err := r.checkInlineYAML(inner); err != nil {
			return err
		}
	}
	return r.aliases.checkDocument([]byte(node.Value))
}
