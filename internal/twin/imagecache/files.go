package imagecache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// imageFiles has the absolute paths of Options.Files. A key has a tag or a digest, or neither.
type imageFiles map[imageName]string

// checkFiles reports every name that is not valid and every path that is missing.
func checkFiles(given map[string]string) (imageFiles, error) {
	files := imageFiles{}
	var problems []error
	for _, text := range slices.Sorted(maps.Keys(given)) {
		if err := files.add(text, given[text]); err != nil {
			problems = append(problems, fmt.Errorf("--operator-image: %w", err))
		}
	}
	return files, errors.Join(problems...)
}

func (f imageFiles) add(text, path string) error {
	name, err := parseName(text)
	if err != nil {
		return err
	}
	if name.digest != "" {
		name.tag = ""
	}
	if path == "" {
		return fmt.Errorf("%s has no path", text)
	}
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("cannot read %q for %s: %w", path, text, errors.Unwrap(err))
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return fmt.Errorf("%q for %s is neither a regular file nor a directory", path, text)
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	if other, ok := f[name]; ok && other != path {
		return fmt.Errorf("%s has two files, %q and %q", text, other, path)
	}
	f[name] = path
	return nil
}

// pathOf returns the path of the entry that names an image most exactly.
func (f imageFiles) pathOf(name imageName) (string, bool) {
	var keys []imageName
	if name.digest != "" {
		keys = append(keys, imageName{repository: name.repository, digest: name.digest})
	}
	keys = append(keys,
		imageName{repository: name.repository, tag: name.effectiveTag()},
		imageName{repository: name.repository})
	for _, key := range keys {
		if path, ok := f[key]; ok {
			return path, true
		}
	}
	return "", false
}

// fromFile returns an image from a directory or an archive. An archive is read only if it has changed.
func (c *Cache) fromFile(ctx context.Context, name imageName, path string, progress *meter) (*Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer closeQuietly(file)
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return nil, err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return c.fromLayout(ctx, name, os.DirFS(path), progress)
	}
	if stat.Size == 0 {
		return nil, errors.New("the file is empty")
	}

	// Reproducible builds give every file the same time of modification, but cannot set the time of change.
	key := fmt.Sprintf("%#v in %q, inode %d, size %d, changed %d", name, path, stat.Ino, stat.Size, stat.Ctim.Nano())
	if image, err := c.store.recall(ctx, key); image != nil || err != nil {
		return image, err
	}
	scratch, discard, err := c.store.scratch(ctx)
	if err != nil {
		return nil, err
	}
	defer discard()
	extracted, err := openTree(scratch, c.store.maxBytes)
	if err != nil {
		return nil, err
	}
	defer closeQuietly(extracted.root)
	progress.startStep(stat.Size, 0.5)
	if err := extracted.extract(ctx, progress.watch(file), io.Discard); err != nil {
		return nil, err
	}
	return c.fromLayout(ctx, name, extracted.root.FS(), progress, key)
}

func (c *Cache) fromLayout(
	ctx context.Context, name imageName, files fs.FS, progress *meter, keys ...string,
) (*Image, error) {
	found, err := layout{files}.read(ctx, name)
	if err != nil {
		return nil, err
	}
	return c.keep(ctx, found, progress, keys...)
}
