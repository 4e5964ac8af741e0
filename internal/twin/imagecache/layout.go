package imagecache

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/kubedry/kubedry/internal/textfmt"
)

// layout is the files of an OCI layout, or those that docker save writes. Since version 25, Docker writes both at once.
type layout struct{ files fs.FS }

// read returns the image of that name, or the only image whatever its name.
func (l layout) read(ctx context.Context, name imageName) (*content, error) {
	var index ociv1.IndexManifest
	hasIndex, err := l.decode("index.json", &index)
	if err != nil {
		return nil, err
	}
	if len(index.Manifests) > 0 {
		return l.readOCI(ctx, name, index.Manifests)
	}
	var saved tarball.Manifest
	hasManifest, err := l.decode("manifest.json", &saved)
	switch {
	case err != nil:
		return nil, err
	case len(saved) > 0:
		return l.readSaved(name, saved)
	case hasIndex || hasManifest:
		return nil, errors.New("it has no image")
	}
	return nil, errors.New("it has no index.json or manifest.json, " +
		"so it is neither an OCI layout nor from docker save (docker export writes no image)")
}

func (l layout) readOCI(ctx context.Context, name imageName, entries []ociv1.Descriptor) (*content, error) {
	candidates := keepIf(entries, func(e ociv1.Descriptor) bool { return e.Digest.String() == name.digest })
	if len(candidates) == 0 {
		candidates = keepIf(entries, func(e ociv1.Descriptor) bool { return name.hasLabel(labelOf(e)) })
	}
	// One image may have an entry for each of its tags, or one for each of its platforms.
	if len(candidates) == 0 && (allSame(entries, digestOf) || allSame(entries, labelOf)) {
		candidates = entries
	}
	if len(candidates) > 0 {
		fitting, err := forThisPlatform(candidates)
		if err != nil {
			return nil, err
		}
		if allSame(fitting, digestOf) {
			return readImage(ctx, l, fitting[0])
		}
	}
	describe := func(e ociv1.Descriptor) string { return cmp.Or(labelOf(e), digestOf(e)) }
	return nil, noSingleImage(textfmt.Each(entries, describe))
}

// labelOf returns the name or the tag of an entry of index.json, if it has one.
func labelOf(entry ociv1.Descriptor) string {
	return cmp.Or(entry.Annotations["io.containerd.image.name"], entry.Annotations["org.opencontainers.image.ref.name"])
}

func digestOf(entry ociv1.Descriptor) string { return entry.Digest.String() }

func (l layout) readSaved(name imageName, entries []tarball.Descriptor) (*content, error) {
	candidates := entries
	if len(entries) > 1 {
		isNamed := func(e tarball.Descriptor) bool { return slices.ContainsFunc(e.RepoTags, name.hasLabel) }
		candidates = keepIf(entries, isNamed)
	}
	if len(candidates) != 1 {
		var names []string
		for _, entry := range entries {
			names = append(names, entry.RepoTags...)
			if len(entry.RepoTags) == 0 {
				names = append(names, "one without a name")
			}
		}
		return nil, noSingleImage(names)
	}
	config, err := l.readFile(candidates[0].Config)
	if err != nil {
		return nil, err
	}
	var layers []layer
	for _, file := range candidates[0].Layers {
		info, err := fs.Stat(l.files, path.Clean(file))
		if err != nil {
			return nil, fileError(file, err)
		}
		open := func() (io.ReadCloser, error) { return l.open(file) }
		layers = append(layers, layer{open: open, size: info.Size()})
	}
	return newContent(config, layers)
}

func noSingleImage(names []string) error {
	return fmt.Errorf("it has several images, and the name does not pick one: %s", textfmt.Some(names, 20))
}

// OpenManifest opens a manifest or an index.
func (l layout) OpenManifest(ctx context.Context, hash ociv1.Hash) (io.ReadCloser, error) {
	return l.OpenBlob(ctx, hash)
}

// OpenBlob opens a configuration or a layer.
func (l layout) OpenBlob(_ context.Context, hash ociv1.Hash) (io.ReadCloser, error) {
	return l.open(path.Join("blobs", hash.Algorithm, hash.Hex))
}

func (l layout) open(name string) (io.ReadCloser, error) {
	file, err := l.files.Open(path.Clean(name))
	if err != nil {
		return nil, fileError(name, err)
	}
	return file, nil
}

func fileError(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("it is incomplete, or was saved for another platform than %s: %s: %w",
			platform, name, fs.ErrNotExist)
	}
	return err
}

func (l layout) readFile(name string) ([]byte, error) {
	file, err := l.open(name)
	if err != nil {
		return nil, err
	}
	defer closeQuietly(file)
	data, err := readDocument(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

// decode reads a JSON file, and reports whether it exists.
func (l layout) decode(name string, document any) (bool, error) {
	data, err := l.readFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return true, err
	}
	if err := json.Unmarshal(data, document); err != nil {
		return true, fmt.Errorf("its %s is not valid: %w", name, err)
	}
	return true, nil
}

func keepIf[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func allSame[T any](items []T, key func(T) string) bool {
	return len(slices.Compact(textfmt.Each(items, key))) == 1
}
