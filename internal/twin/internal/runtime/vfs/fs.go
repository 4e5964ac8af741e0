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

// Mount makes a Node visible at a path.
type Mount struct {
	Path     string
	Node     *Node
	ReadOnly bool
	// Partial names what the real mount would hold besides the node's files, or returns "" if they are all.
	// It may be nil.
	Partial func() string
}

// FS is one process's view of some mounts. A copy with other fields shares the files.
// Its errors are bare syscall.Errno values.
type FS struct {
	mounts []Mount
	// Dir is where relative names start.
	Dir string
	// Unprivileged limits writes to the files and directories that anyone may write.
	Unprivileged bool
	// Free returns the room that is left on the disk. If it is nil there is no limit.
	Free func() int64
	// OnGuess is called whenever a result depends on content that the simulation lacks. It may be nil.
	OnGuess func(what string)
	// Memory is charged for the files that are made and the content that is kept. When it has no room the
	// error is ENOMEM, and OnOutOfMemory is called. Both may be nil.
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

// find resolves a name through the innermost mount that holds it. The lock must be held.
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

// notePartialMount reports a guess if the real mount may hold more than m does.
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

// withLocation calls do, under the lock, with the location of name. A failure that files which the simulation lacks
// could have prevented is reported as a guess.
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

// withExisting is like withLocation, but fails with ENOENT if there is no file of that name.
func (f FS) withExisting(name string, do func(location) error) error {
	return f.withLocation(name, func(at location) error {
		if at.node == nil {
			return syscall.ENOENT
		}
		return do(at)
	})
}

// Stat describes the file or directory of a name.
func (f FS) Stat(name string) (fs.FileInfo, error) {
	var described fs.FileInfo
	var mountPoint Mount // what is really mounted there may not even be a directory
	err := f.withExisting(name, func(at location) error {
		described = at.node.info(at.name)
		if at.parent == nil && at.Path != "/" {
			mountPoint = at.Mount
		}
		return nil
	})
	f.notePartialMount(mountPoint)
	return described, err
}

// ReadDir returns the entries of a directory, sorted by name. They include what is mounted in it.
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
	byName := func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) }
	return slices.SortedFunc(maps.Values(entries), byName), err
}

// Open returns a reader of a file, which also gets what is appended later.
func (f FS) Open(name string) (io.Reader, error) {
	var file *Node
	var standIn string
	err := f.withExisting(name, func(at location) error {
		if at.node.mode.IsDir() {
			return syscall.EISDIR
		}
		file = at.node
		standIn = file.standIn
		return nil
	})
	if err != nil {
		return nil, err
	}
	f.noteGuess(standIn)
	if file.device != nil {
		return file.device.Open(), nil
	}
	return &reader{node: file}, nil
}

// ReadFile returns the content of a file, up to the size that is stored of any file.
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
