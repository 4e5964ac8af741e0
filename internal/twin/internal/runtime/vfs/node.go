// Package vfs holds the files of simulated machines and containers. They are kept
// in memory, and no path here leads to the machine that kubedry runs on.
package vfs

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// maxStoredBytes is how much of a file's content is stored. The rest only counts towards its size, and reads as zeros.
const maxStoredBytes = 16 << 20

// mu guards every node, since mounts share them. Nothing waits or calls out while it is held.
var mu sync.Mutex

var changes atomic.Int64

// Changes returns how often any file of any file system has been written, resized or moved.
func Changes() int64 { return changes.Load() }

// Node is a file or a directory, which any number of file systems may mount.
type Node struct {
	mode     fs.FileMode
	modified time.Time
	data     []byte
	size     int64
	// parent is nil for a node that is in no directory.
	parent *Node
	// total is the size of all the files at and below this node.
	total    int64
	children map[string]*Node
	device   *Device
	watcher  func()
	// standIn names the real content that a file's made-up content replaces.
	standIn string
	// limiter belongs to the process that last wrote to the node, and holds charged bytes for it.
	limiter *MemoryLimiter
	charged int64
}

// Device makes up a file's content as it is read. Without Write it is read-only.
type Device struct {
	Open  func() io.Reader
	Write func([]byte) error
}

// NewDir returns an empty directory.
func NewDir(perm fs.FileMode) *Node {
	return &Node{mode: fs.ModeDir | perm, modified: time.Now(), children: map[string]*Node{}}
}

// NewFile returns a file that holds data.
func NewFile(data string, perm fs.FileMode) *Node {
	return &Node{mode: perm, modified: time.Now(), data: []byte(data), size: int64(len(data)), total: int64(len(data))}
}

// NewDevice returns a file whose reads and writes go to d.
func NewDevice(d Device) *Node { return &Node{mode: 0o666, modified: time.Now(), device: &d} }

// StandingInFor marks a new file's content as made up in the place of what. Opening the file then calls FS.OnGuess.
// It returns n.
func (n *Node) StandingInFor(what string) *Node {
	n.standIn = what
	return n
}

func splitPath(p string) []string {
	return strings.FieldsFunc(p, func(r rune) bool { return r == '/' })
}

// Ensure returns the node at a path below n. It creates directories for the parts of the path that are missing.
func (n *Node) Ensure(below string) *Node {
	mu.Lock()
	defer mu.Unlock()
	return n.ensure(below)
}

func (n *Node) ensure(below string) *Node {
	for _, name := range splitPath(path.Clean("/" + below)) {
		if !n.mode.IsDir() {
			return NewDir(0o755)
		}
		if n.children[name] == nil {
			n.attach(name, NewDir(n.mode.Perm()))
		}
		n = n.children[name]
	}
	return n
}

// Put places child at a path below n, in the place of whatever was there.
func (n *Node) Put(below string, child *Node) {
	mu.Lock()
	defer mu.Unlock()
	if dir := n.ensure(path.Dir(below)); dir.mode.IsDir() {
		dir.attach(path.Base(below), child)
	}
}

// Replace gives directory n the entries of another, atomically. A mount of one of its old entries keeps that entry.
func (n *Node) Replace(with *Node) {
	mu.Lock()
	defer mu.Unlock()
	for name := range n.children {
		n.detach(name).release()
	}
	for name, child := range with.children {
		n.attach(name, child)
	}
}

// attach makes child an entry of directory n, in the place of any other of that name.
func (n *Node) attach(name string, child *Node) {
	if n.children[name] != nil {
		n.detach(name).release()
	}
	n.children[name] = child
	child.parent = n
	n.addToTotals(child.total)
}

// detach takes an entry out of directory n, and returns it.
func (n *Node) detach(name string) *Node {
	child := n.children[name]
	delete(n.children, name)
	child.parent = nil
	n.addToTotals(-child.total)
	return child
}

func (n *Node) addToTotals(bytes int64) {
	for above := n; above != nil; above = above.parent {
		above.total += bytes
	}
}

// Watch makes changed be called whenever an entry of directory n is added, removed or written. It replaces any
// earlier watcher. The function must not block.
func (n *Node) Watch(changed func()) {
	mu.Lock()
	defer mu.Unlock()
	n.watcher = changed
}

// Size returns the total size of the files at and below n.
func (n *Node) Size() int64 {
	mu.Lock()
	defer mu.Unlock()
	return n.total
}

// all yields n and every node below it. The lock must be held.
func (n *Node) all(yield func(*Node) bool) {
	queue := []*Node{n}
	for len(queue) > 0 {
		if !yield(queue[0]) {
			return
		}
		queue = slices.AppendSeq(queue[1:], maps.Values(queue[0].children))
	}
}

// append adds data to the end of a file. Zeros are not stored until other bytes follow them. The lock must be held.
func (n *Node) append(data []byte, limiter *MemoryLimiter) error {
	changes.Add(1)
	if n.size+int64(len(data)) <= maxStoredBytes && len(bytes.Trim(data, "\x00")) > 0 {
		if err := n.charge(limiter, n.size+int64(len(data))); err != nil {
			return err
		}
		n.data = append(append(n.data, make([]byte, n.size-int64(len(n.data)))...), data...)
	}
	n.addToTotals(int64(len(data)))
	n.size += int64(len(data))
	n.modified = time.Now()
	return nil
}

func (n *Node) resize(size int64) {
	changes.Add(1)
	if size < int64(len(n.data)) {
		n.data = bytes.Clone(n.data[:size])
		_ = n.charge(n.limiter, size) // less than before always fits
	}
	n.addToTotals(size - n.size)
	n.size = size
	n.modified = time.Now()
	if size == 0 {
		n.standIn = ""
	}
}

// reader reads a file as it is at each read, so that it can be followed.
type reader struct {
	node   *Node
	offset int64
}

func (r *reader) Read(b []byte) (int, error) {
	mu.Lock()
	defer mu.Unlock()
	if r.offset >= r.node.size {
		return 0, io.EOF
	}
	b = b[:min(int64(len(b)), r.node.size-r.offset)]
	clear(b)
	copy(b, r.node.data[min(r.offset, int64(len(r.node.data))):])
	r.offset += int64(len(b))
	return len(b), nil
}

// info implements fs.FileInfo.
type info struct {
	name     string
	mode     fs.FileMode
	size     int64
	modified time.Time
}

func (n *Node) info(name string) info { return info{name, n.mode, n.size, n.modified} }

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return i.mode }
func (i info) ModTime() time.Time { return i.modified }
func (i info) IsDir() bool        { return i.mode.IsDir() }
func (i info) Sys() any           { return nil }
