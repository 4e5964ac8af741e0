// Package imagecache gets the images of operators, from their registries or from files, and keeps them unpacked in a
// directory of bounded size. Any number of processes can share that directory.
package imagecache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubedry/kubedry/internal/textfmt"
)

const (
	// sizeVariable sets the bound, as a quantity such as 20Gi.
	sizeVariable    = "KUBEDRY_IMAGE_CACHE_SIZE"
	defaultMaxBytes = 5 << 30
)

// Options configure a Cache.
type Options struct {
	// Dir is the cache's directory. The first Get creates it.
	Dir string
	// MaxBytes bounds the size of the unpacked images. If it is 0, the bound is $KUBEDRY_IMAGE_CACHE_SIZE, or else 5Gi.
	MaxBytes int64
	// Offline is set if no registry may be asked.
	Offline bool
	// Files has, by an image's name, the path of an OCI layout or of a file that docker save wrote. A name with no tag
	// or digest stands for every image of its repository that has no entry of its own.
	Files map[string]string
	// OnProgress, if set, is called while an image is pulled or unpacked, one call at a time.
	OnProgress func(Progress)
}

// Cache gets images. It is safe for concurrent use.
type Cache struct {
	store   store
	offline bool
	files   imageFiles
	// onProgress is never nil.
	onProgress func(Progress)

	mutex sync.Mutex
	// lookups is by an image's full name.
	lookups map[string]*lookup
}

// New checks the options and returns a cache. It writes nothing.
func New(options Options) (*Cache, error) {
	if options.Dir == "" {
		return nil, errors.New("the image cache has no directory")
	}
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	maxBytes, err := boundOf(options)
	if err != nil {
		return nil, err
	}
	files, err := checkFiles(options.Files)
	if err != nil {
		return nil, err
	}
	return &Cache{
		store:      store{dir: dir, maxBytes: maxBytes},
		offline:    options.Offline,
		files:      files,
		onProgress: oneAtATime(options.OnProgress),
		lookups:    map[string]*lookup{},
	}, nil
}

func boundOf(options Options) (int64, error) {
	text := os.Getenv(sizeVariable)
	switch {
	case options.MaxBytes > 0:
		return options.MaxBytes, nil
	case text == "":
		return defaultMaxBytes, nil
	}
	size, err := resource.ParseQuantity(text)
	if err != nil || size.Value() <= 0 {
		return 0, fmt.Errorf("%s is %q, which is not a size such as 20Gi", sizeVariable, text)
	}
	return size.Value(), nil
}

// Get returns an image, named as in a pod's spec, for Linux on this machine's architecture. The caller must release it.
// If ctx ends first, Get returns its error. Other errors name the image, and show no credential.
func (c *Cache) Get(ctx context.Context, reference string) (*Image, error) {
	name, err := parseName(reference)
	if err != nil {
		return nil, err
	}
	if err := c.store.create(); err != nil {
		return nil, fmt.Errorf("cannot create the image cache: %w", err)
	}
	l := c.lookupOf(name)
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	progress := &meter{image: reference, report: c.onProgress}
	var image *Image
	subject := "image " + reference
	if path, ok := c.files.pathOf(name); ok {
		subject += " from " + path
		image, err = c.fromFile(ctx, name, path, progress)
	} else {
		image, err = c.fromRegistry(ctx, name, l, progress)
	}
	c.store.tidy()
	switch {
	case err == nil:
		progress.finish()
		return image, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	// The error may quote names that the image's author chose.
	return nil, errors.New(textfmt.OneLine(subject + ": " + err.Error()))
}

// keep returns an image from the store, after unpacking it if need be, and remembers it under some keys.
func (c *Cache) keep(ctx context.Context, found *content, progress *meter, keys ...string) (*Image, error) {
	image, err := c.store.add(ctx, found.id, found.config.Config, func(root string) error {
		return unpackLayers(ctx, root, found.layers, c.store.maxBytes, progress)
	})
	if err != nil {
		return nil, err
	}
	image.Digest = found.digest.String()
	if err := c.store.remember(alias{ID: found.id, Digest: image.Digest}, keys...); err != nil {
		image.Release()
		return nil, err
	}
	return image, nil
}
