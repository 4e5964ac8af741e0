package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"syscall"
)

// maxPathLength is the longest path that can be created. It ends a copy of a directory into itself.
const maxPathLength = 1024

// mayChange returns the error, if any, that a write to a location would get.
func (f FS) mayChange(at location) error {
	anyoneMayWrite := func(n *Node) bool { return n != nil && n.mode&0o002 != 0 }
	switch {
	case at.ReadOnly:
		return syscall.EROFS
	case f.Unprivileged && at.parent != nil && !anyoneMayWrite(at.parent) && !anyoneMayWrite(at.node):
		return syscall.EACCES
	}
	return nil
}

// Writable returns the error that a write to an existing file or directory would get, or nil.
func (f FS) Writable(name string) error {
	return f.withExisting(name, func(at location) error {
		if at.node.device != nil && at.node.device.Write != nil {
			return nil
		}
		return f.mayChange(at)
	})
}

// notify tells a directory's watcher of a change. The lock must not be held.
func notify(dir *Node) {
	if dir == nil {
		return
	}
	mu.Lock()
	watcher := dir.watcher
	mu.Unlock()
	if watcher != nil {
		watcher()
	}
}

// withWritable is like withLocation for a change. Afterwards it notifies the watcher of the parent directory.
func (f FS) withWritable(name string, do func(location) error) error {
	if len(f.Abs(name)) > maxPathLength {
		return syscall.ENAMETOOLONG
	}
	var dir *Node
	defer func() { notify(dir) }()
	return f.withLocation(name, func(at location) error {
		dir = at.parent
		return do(at)
	})
}

// add puts a new, empty node at a location. The lock must be held.
func (f FS) add(at location, made *Node) error {
	err := made.charge(f.Memory, 0)
	if err == nil {
		at.parent.attach(at.name, made)
	}
	return err
}

// Writer appends to a file.
type Writer struct {
	fs        FS
	dir, file *Node
}

// Create opens a file for appending, and creates it if it is missing. Unless keep is set it empties the file.
func (f FS) Create(name string, keep bool) (*Writer, error) {
	w := &Writer{fs: f}
	return w, f.withWritable(name, func(at location) error {
		w.dir, w.file = at.parent, at.node
		err := f.mayChange(at)
		switch {
		case at.node != nil && at.node.mode.IsDir():
			return syscall.EISDIR
		case at.node != nil && at.node.device != nil:
			if at.node.device.Write == nil {
				return syscall.EROFS
			}
		case err != nil:
			return err
		case at.node == nil:
			w.file = NewFile("", 0o644)
			return f.add(at, w.file)
		case !keep:
			at.node.resize(0)
		}
		return nil
	})
}

func (w *Writer) Write(data []byte) (int, error) {
	if device := w.file.device; device != nil {
		return len(data), device.Write(data)
	}
	if w.fs.Free != nil && w.fs.Free() < int64(len(data)) {
		return 0, syscall.ENOSPC
	}
	defer notify(w.dir)
	mu.Lock()
	err := w.file.append(data, w.fs.Memory)
	mu.Unlock()
	if err != nil {
		w.fs.reportOutOfMemory(err)
		return 0, err
	}
	return len(data), nil
}

// Resize truncates the file, or extends it with zeros as far as the disk has room. The zeros take no memory.
func (w *Writer) Resize(size int64) (err error) {
	if w.file.device != nil {
		return nil
	}
	if w.fs.Free != nil {
		largest := w.file.Size() + w.fs.Free()
		if size > largest {
			size = largest
			err = syscall.ENOSPC
		}
	}
	defer notify(w.dir)
	mu.Lock()
	defer mu.Unlock()
	w.file.resize(max(0, size))
	return err
}

// WriteFile makes data the content of a file.
func (f FS) WriteFile(name, data string) error {
	w, err := f.Create(name, false)
	if err == nil {
		_, err = io.WriteString(w, data)
	}
	return err
}

// Mkdir makes a directory.
func (f FS) Mkdir(name string) error {
	return f.withWritable(name, func(at location) error {
		if at.node != nil {
			return syscall.EEXIST
		}
		if err := f.mayChange(at); err != nil {
			return err
		}
		return f.add(at, NewDir(0o755|at.parent.mode&0o022))
	})
}

// MkdirAll makes a directory and those above it, where they are missing.
func (f FS) MkdirAll(name string) error {
	dir := "/"
	for _, step := range splitPath(f.Abs(name)) {
		dir = path.Join(dir, step)
		if err := f.Mkdir(dir); err != nil && !errors.Is(err, syscall.EEXIST) {
			return err
		}
	}
	return nil
}

// Chmod sets the permissions of name.
func (f FS) Chmod(name string, perm fs.FileMode) error {
	return f.withExisting(name, func(at location) error {
		err := f.mayChange(at)
		if err == nil {
			at.node.mode = at.node.mode.Type() | perm.Perm()
		}
		return err
	})
}

func (f FS) mayRemove(at location) error {
	switch {
	case at.node == nil:
		return syscall.ENOENT
	case at.parent == nil:
		return syscall.EBUSY
	}
	return f.mayChange(at)
}

// Remove deletes a file, or a directory with all that is below it.
func (f FS) Remove(name string) error {
	return f.withWritable(name, func(at location) error {
		err := f.mayRemove(at)
		if err == nil {
			at.parent.detach(at.name).release()
		}
		return err
	})
}

// Rename moves a file or a directory, also from one mount to another.
func (f FS) Rename(from, to string) error {
	defer changes.Add(1)
	if _, err := f.Stat(from); err != nil {
		return err
	}
	var oldParent *Node
	defer func() { notify(oldParent) }()
	return f.withWritable(to, func(target location) error {
		source, err := f.find(from)
		if err != nil {
			return err
		}
		if err := f.mayRemove(source); err != nil {
			return err
		}
		if err := f.mayChange(target); err != nil {
			return err
		}
		switch {
		case target.parent == nil:
			return syscall.EBUSY
		case target.node != nil && len(target.node.children) > 0:
			return syscall.ENOTEMPTY
		case slices.Contains(slices.Collect(source.node.all), target.parent):
			return syscall.EINVAL
		}
		oldParent = source.parent
		target.parent.attach(target.name, oldParent.detach(source.name))
		return nil
	})
}
