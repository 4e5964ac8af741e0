package lab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// errKept says that another process has the lab.
var errKept = errors.New("the lab is kept by another process")

// keeper returns the process that holds the lab's lock, if there is one. The kernel
// knows that and forgets it when the process ends, so no pid is ever written down.
func (l Lab) keeper() (pid int, kept bool) {
	file, err := os.Open(l.file(lockFile))
	if err != nil {
		return 0, false
	}
	defer file.Close() //nolint:errcheck // it was only read
	holder := syscall.Flock_t{Type: syscall.F_WRLCK}
	err = syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &holder)
	return int(holder.Pid), err == nil && holder.Type != syscall.F_UNLCK
}

// lock takes the lab for this process, until it closes any descriptor of the lock: it must not ask for the State meanwhile.
func (l Lab) lock() (*os.File, error) {
	for {
		if err := os.MkdirAll(l.dir(), 0o700); err != nil {
			return nil, err
		}
		file, err := os.OpenFile(l.file(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if err = syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
			_ = file.Close()
			if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
				return nil, errKept
			}
			return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
		}
		// Its last holder may have removed it in the meantime.
		locked, _ := file.Stat()
		if named, err := os.Stat(file.Name()); err == nil && os.SameFile(locked, named) {
			return file, nil
		}
		_ = file.Close()
	}
}

// clear takes away all that an earlier lab has left, but for the lock, which the caller holds.
func (l Lab) clear() error {
	entries, err := os.ReadDir(l.dir())
	if err = cmp.Or(err, l.unmerge()); err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != lockFile {
			err = errors.Join(err, os.RemoveAll(l.file(entry.Name())))
		}
	}
	return err
}

// remove is clear, and takes the lock and the directory too.
func (l Lab) remove() error {
	if err := l.clear(); err != nil {
		return err
	}
	err := os.Remove(l.file(lockFile))
	_ = os.Remove(l.dir()) // the next lab of this name may be in it already
	return err
}
