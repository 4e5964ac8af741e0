package lab

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// errLocked says that another process holds the lab's lock.
var errLocked = errors.New("the lab is locked by another process")

// lockHolder returns the other process that holds the lab's lock, if there is one. The kernel knows that process and
// forgets it when it ends, so no PID is ever written down. The PID is not positive if it is in another PID namespace.
func (l Lab) lockHolder() (pid int, locked bool) {
	file, err := os.Open(l.file(lockFile))
	if err != nil {
		return 0, false
	}
	defer file.Close() //nolint:errcheck // it was only read
	holder := syscall.Flock_t{Type: syscall.F_WRLCK}
	err = syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &holder)
	return int(holder.Pid), err == nil && holder.Type != syscall.F_UNLCK
}

// lock takes the lab for this process, or returns errLocked. The lock is lost when the process closes any descriptor
// of the lock file, so it must not call State or lockHolder meanwhile.
func (l Lab) lock() (*os.File, error) {
	for {
		if err := os.MkdirAll(l.dir(), 0o700); err != nil {
			return nil, err
		}
		file, err := os.OpenFile(l.file(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		err = syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK})
		if err == nil && isStillNamed(file) {
			return file, nil
		}
		_ = file.Close()
		if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
			return nil, errLocked
		}
		if err != nil {
			return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
		}
		// The lock's last holder has removed the file in the meantime.
	}
}

// isStillNamed reports whether an open file is still the one that its name leads to.
func isStillNamed(file *os.File) bool {
	opened, _ := file.Stat()
	named, err := os.Stat(file.Name())
	return err == nil && os.SameFile(opened, named)
}

// clear takes away all that an earlier lab has left, but for the lock, which the caller holds.
func (l Lab) clear() error {
	if err := l.unmerge(); err != nil {
		return err
	}
	entries, err := os.ReadDir(l.dir())
	if err != nil {
		return err
	}
	var errs []error
	for _, entry := range entries {
		if entry.Name() != lockFile {
			errs = append(errs, os.RemoveAll(l.file(entry.Name())))
		}
	}
	return errors.Join(errs...)
}

// remove is clear, and takes away the lock file and the directory too.
func (l Lab) remove() error {
	if err := l.clear(); err != nil {
		return err
	}
	err := os.Remove(l.file(lockFile))
	_ = os.Remove(l.dir()) // the next lab of this name may be in it already
	return err
}

// removeUnlessLocked removes all that a lab has left, or returns errLocked if another process has the lab.
func (l Lab) removeUnlessLocked() error {
	lock, err := l.lock()
	if err != nil {
		return err
	}
	defer lock.Close() //nolint:errcheck // nothing was written to it
	return l.remove()
}
