package imagecache

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"github.com/kubedry/kubedry/internal/statedir"
)

// lockInterval is about how often a lock is tried. A blocking flock(2) could not be cancelled.
const lockInterval = 10 * time.Millisecond

// tryLock locks a directory without waiting. Its error is EWOULDBLOCK if the directory is locked, and fs.ErrNotExist
// if it is missing or was removed meanwhile.
func tryLock(dir string, mode int) (*os.File, error) {
	lock, err := statedir.Lock(dir, mode|syscall.LOCK_NB)
	if err != nil {
		return nil, err
	}
	locked, lockedErr := lock.Stat()
	current, currentErr := os.Stat(dir)
	err = errors.Join(lockedErr, currentErr)
	if err == nil && !os.SameFile(locked, current) {
		err = fs.ErrNotExist
	}
	if err != nil {
		closeQuietly(lock)
		return nil, err
	}
	return lock, nil
}

// claim creates a directory if need be, and locks it exclusively. If another process is in the way, it pauses and
// returns nil.
func claim(ctx context.Context, dir string) (*os.File, error) {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	lock, err := tryLock(dir, syscall.LOCK_EX)
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist) {
		return nil, pause(ctx)
	}
	return lock, err
}

// pause waits for a random time, so that two processes do not stay in each other's way.
func pause(ctx context.Context) error {
	select {
	case <-time.After(rand.N(2 * lockInterval)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
