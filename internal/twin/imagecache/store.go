package imagecache

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	ociv1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/kubedry/kubedry/internal/statedir"
)

// store is the cache's directory:
//
//	sha256-ID/root/       an image's files
//	sha256-ID/image.json  its record, which is written last and removed first. Its time is that of the last use.
//	scratch-RANDOM/       the content of an archive that is being read
//	aliases/HASH.json     the image that a tag, a digest or an archive stood for
//
// Those who use an image hold a shared lock on its directory, and the one who fills or removes a directory holds an
// exclusive lock. So a directory with no record and no lock was left by a process that was killed.
type store struct {
	dir      string
	maxBytes int64
}

const (
	imagePrefix   = "sha256-"
	scratchPrefix = "scratch-"
	rootName      = "root"
	recordName    = "image.json"
)

// record describes an image that is completely unpacked.
type record struct {
	Bytes  int64        `json:"bytes"`
	Config ociv1.Config `json:"config"`
}

func readRecord(dir string) (record, error) {
	return statedir.ReadJSON[record](filepath.Join(dir, recordName))
}

func (s store) create() error {
	if err := os.MkdirAll(s.aliasDir(), 0o700); err != nil {
		return err
	}
	return os.Chmod(s.dir, 0o700)
}

func (s store) imageDir(id ociv1.Hash) string { return filepath.Join(s.dir, imagePrefix+id.Hex) }

// open returns an image, or nil if the store does not have it. It waits for one that is being unpacked.
func (s store) open(ctx context.Context, id ociv1.Hash) (*Image, error) {
	dir := s.imageDir(id)
	lock, err := tryLock(dir, syscall.LOCK_SH)
	for errors.Is(err, syscall.EWOULDBLOCK) {
		if err := pause(ctx); err != nil {
			return nil, err
		}
		lock, err = tryLock(dir, syscall.LOCK_SH)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return imageIn(dir, lock), nil
}

// imageIn returns the image of a locked directory, which then owns the lock. Without one, it unlocks and returns nil.
func imageIn(dir string, lock *os.File) *Image {
	r, err := readRecord(dir)
	if err != nil {
		closeQuietly(lock)
		return nil
	}
	// A failure to note the use only changes the order of eviction.
	noteUse := func() { _ = os.Chtimes(filepath.Join(dir, recordName), time.Time{}, time.Now()) }
	noteUse()
	return &Image{
		Root:       filepath.Join(dir, rootName),
		Entrypoint: r.Config.Entrypoint,
		Cmd:        r.Config.Cmd,
		Env:        r.Config.Env,
		WorkingDir: r.Config.WorkingDir,
		User:       r.Config.User,
		release: func() {
			noteUse()
			closeQuietly(lock)
		},
	}
}

// add returns an image. If the store does not have it, one of the processes that want it calls unpack.
func (s store) add(ctx context.Context, id ociv1.Hash, config ociv1.Config, unpack func(string) error) (*Image, error) {
	dir := s.imageDir(id)
	for {
		if image, err := s.open(ctx, id); image != nil || err != nil {
			return image, err
		}
		lock, err := claim(ctx, dir)
		if err != nil {
			return nil, err
		}
		if lock == nil {
			continue
		}
		if _, err := readRecord(dir); err != nil {
			if err := fill(dir, config, unpack); err != nil {
				_ = remove(dir) // What is left has no record, and is removed later.
				closeQuietly(lock)
				return nil, err
			}
		}
		// flock(2) may drop a lock while it converts it, so the next round opens the image as anyone else would.
		// The shared lock keeps it from being evicted meanwhile.
		_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
		defer closeQuietly(lock)
	}
}

// fill unpacks an image into its directory, in place of whatever a killed process has left there.
func fill(dir string, config ociv1.Config, unpack func(root string) error) error {
	root := filepath.Join(dir, rootName)
	if err := os.RemoveAll(root); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(root, 0o700), os.Chmod(root, 0o755)); err != nil {
		return err
	}
	if err := unpack(root); err != nil {
		return err
	}
	size, err := flush(root)
	if err != nil {
		return err
	}
	return statedir.WriteJSON(filepath.Join(dir, recordName), record{Bytes: size, Config: config})
}

// flush writes an image's files to disk, so that a loss of power leaves no record of files that are empty. It returns
// their size, in which a file with several hard links counts once.
func flush(root string) (int64, error) {
	var size int64
	seen := map[uint64]bool{}
	var writers errgroup.Group
	writers.SetLimit(32)
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		size += entryBytes
		inode := info.Sys().(*syscall.Stat_t).Ino
		if !info.Mode().IsRegular() || seen[inode] {
			return nil
		}
		seen[inode] = true
		size += info.Size()
		writers.Go(func() error {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			return errors.Join(file.Sync(), file.Close())
		})
		return nil
	})
	return size, errors.Join(err, writers.Wait())
}

// scratch returns an empty directory, which stays until discard is called or the process ends.
func (s store) scratch(ctx context.Context) (dir string, discard func(), err error) {
	dir = filepath.Join(s.dir, scratchPrefix+rand.Text())
	var lock *os.File
	for lock == nil {
		if lock, err = claim(ctx, dir); err != nil {
			return "", nil, err
		}
	}
	return dir, func() {
		_ = os.RemoveAll(dir) // What is left is removed later.
		closeQuietly(lock)
	}, nil
}
