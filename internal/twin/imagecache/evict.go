package imagecache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// storedImage is an image that may be evicted.
type storedImage struct {
	dir      string
	bytes    int64
	lastUsed time.Time
}

// tidy removes what killed processes have left, and then the least recently used images until the rest fit the bound.
// It skips what is in use, and what cannot be removed now is tried again by the next call.
func (s store) tidy() {
	var images []storedImage
	var total int64
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		dir := filepath.Join(s.dir, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), scratchPrefix):
			removeIfUnlocked(dir, func() bool { return true })
		case strings.HasPrefix(entry.Name(), imagePrefix):
			if image, ok := storedIn(dir); ok {
				images = append(images, image)
				total += image.bytes
				continue
			}
			removeIfUnlocked(dir, func() bool {
				_, finishedMeanwhile := storedIn(dir)
				return !finishedMeanwhile
			})
		}
	}
	if total <= s.maxBytes {
		return
	}
	slices.SortFunc(images, func(a, b storedImage) int { return a.lastUsed.Compare(b.lastUsed) })
	for _, image := range images {
		if total > s.maxBytes && removeIfUnlocked(image.dir, func() bool { return true }) {
			total -= image.bytes
		}
	}
	s.forgetEvicted()
}

func storedIn(dir string) (storedImage, bool) {
	info, err := os.Stat(filepath.Join(dir, recordName))
	if err != nil {
		return storedImage{}, false
	}
	r, err := readRecord(dir)
	return storedImage{dir: dir, bytes: r.Bytes, lastUsed: info.ModTime()}, err == nil
}

// removeIfUnlocked removes a directory that nobody uses, if unwanted holds once it is locked. It reports whether the
// directory is gone.
func removeIfUnlocked(dir string, unwanted func() bool) bool {
	lock, err := tryLock(dir, syscall.LOCK_EX)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer closeQuietly(lock)
	return unwanted() && remove(dir) == nil
}

// remove removes a locked directory. The record goes first, so that a part of an image never counts as the whole.
func remove(dir string) error {
	if err := os.RemoveAll(filepath.Join(dir, recordName)); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
