package vfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
)

// Mount is a node as it shows at a path.
type Mount struct {
	Path     string
	Node     *Node
	ReadOnly bool
	// Partial, if it returns anything, says what else the real thing would hold. It may be nil.
	Partial func() string
}

// FS is one process's view of some mounts. A copy with other fields shares the files.
// Its errors are bare syscall.Errno values.
type FS struct {
	mounts []Mount
	// Dir is where relative names start.
	Dir string
	// Unprivileged may write only where anyone may.
	Unprivileged bool
	// Free returns the room that is left on the disk. If it is nil there is no limit.
	Free func() int64
	// OnGuess is told whenever an answer rests on content that is not there. It may be nil.
	OnGuess func(what string)
	// Memory is charged for the files that are made and the content that is kept. When it has no room the
	// error is ENOMEM, and OutOfMemory is called. Both may be nil.
	Memory        *MemoryLimiter
	OnOutOfMemory func()
}

// New returns a file system of root, with others mounted on it.
func New(root Mount, others ...Mount) FS {
	root.Path = "/"
	f := FS{mounts: []Mount{root}, Dir: "/"}
	for _, m := range others {
		m.Path = path.Clean("/" + m.Path)
		root.Node.Ensure(path.Dir(m.Path))
		f.mounts = append(f.mounts, m)
	}
	slices.SortStableFunc(f.mounts, func(a, b Mount) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	return f
}

// Abs returns the clean, absolute form of name.
func (f FS) Abs(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(f.Dir, name)
}

// location is where a name leads. It has no node if nothing is there yet, and no parent at a mount point.
type location struct {
	Mount
	parent, node *Node
	name         string
}

func (f FS) find(name string) (at location, err error) {
	if name == "" {
		return at, syscall.ENOENT
	}
	name = f.Abs(name)
	for _, m := range f.mounts {
		if m.Path == "/" || name == m.Path || strings.HasPrefix(name, m.Path+"/") {
			at = location{Mount: m, node: m.Node, name: path.Base(name)}
		}
	}
	for _, step := range splitPath(strings.TrimPrefix(name, at.Path)) {
		switch {
		case at.node == nil:
			return at, syscall.ENOENT
		case !at.node.mode.IsDir():
			return at, syscall.ENOTDIR
		}
		at.parent, at.node = at.node, at.node.children[step]
	}
	return at, nil
}

func (f FS) noteGuess(what string) {
	if f.OnGuess != nil && what != "" {
		f.OnGuess(what)
	}
}

func (f FS) notePartialMount(m Mount) {
	if m.Partial != nil {
		f.noteGuess(m.Partial())
	}
}

func (f FS) reportOutOfMemory(err error) {
	if f.OnOutOfMemory != nil && errors.Is(err, syscall.ENOMEM) {
		f.OnOutOfMemory()
	}
}

// withLocation calls do, under the lock, for the place of name.
func (f FS) withLocation(name string, do func(location) error) error {
	mu.Lock()
	at, err := f.find(name)
	if err == nil {
		err = do(at)
	}
	mu.Unlock()
	f.reportOutOfMemory(err)
	if err != nil && !errors.Is(err, syscall.EROFS) && !errors.Is(err, syscall.EEXIST) {
		f.notePartialMount(at.Mount)
	}
	return err
}

// withExisting is with for a name that must be there.
func (f FS) withExisting(name string, do func(location) error) error {
	return f.withLocation(name, func(at location) error {
		if at.node == nil {
			return syscall.ENOENT
		}
		return do(at)
	})
}

// Stat describes name.
func (f FS) Stat(name string) (described fs.FileInfo, err error) {
	var point Mount // what is mounted may not even be a directory
	err = f.withExisting(name, func(at location) error {
		if described = at.node.info(at.name); at.parent == nil && at.Path != "/" {
			point = at.Mount
		}
		return nil
	})
	f.notePartialMount(point)
	return described, err
}

// ReadDir returns a directory's entries by name.
func (f FS) ReadDir(name string) ([]fs.FileInfo, error) {
	var listed Mount
	entries := map[string]fs.FileInfo{}
	err := f.withExisting(name, func(at location) error {
		if !at.node.mode.IsDir() {
			return syscall.ENOTDIR
		}
		listed = at.Mount
		for name, child := range at.node.children {
			entries[name] = child.info(name)
		}
		for _, m := range f.mounts {
			if m.Path != "/" && path.Dir(m.Path) == f.Abs(name) {
				entries[path.Base(m.Path)] = m.Node.info(path.Base(m.Path))
			}
		}
		return nil
	})
	f.notePartialMount(listed)
	return slices.SortedFunc(maps.Values(entries), func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) }), err
}

// Open returns a reader of a file, which also gets what is appended later.
func (f FS) Open(name string) (io.Reader, error) {
	var file *Node
	var standIn string
	if err := f.withExisting(name, func(at location) error {
		if file, standIn = at.node, at.node.standIn; file.mode.IsDir() {
			return syscall.EISDIR
		}
		return nil
	}); err != nil {
		return nil, err
	}
	if f.noteGuess(standIn); file.device != nil {
		return file.device.Open(), nil
	}
	return &reader{node: file}, nil
}

// ReadFile returns what is kept of a file.
func (f FS) ReadFile(name string) (string, error) {
	file, err := f.Open(name)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxStoredBytes))
	return string(data), err
}

// Walk visits name and all below it, each directory before its entries, until visit fails.
func (f FS) Walk(name string, visit func(name string, info fs.FileInfo) error) error {
	info, err := f.Stat(name)
	if err != nil {
		return err
	}
	if err := visit(name, info); err != nil || !info.IsDir() {
		return err
	}
	entries, err := f.ReadDir(name)
	for _, entry := range entries {
		if err := f.Walk(strings.TrimSuffix(name, "/")+"/"+entry.Name(), visit); err != nil {
			return err
		}
	}
	return err
}
