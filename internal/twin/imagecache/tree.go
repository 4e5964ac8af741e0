package imagecache

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

const (
	// A whiteout removes a file of the lower layers, and an opaque one all that they have in its directory.
	// See layer.md of the OCI image specification.
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
	// entryBytes is what a file, a link or a directory counts for besides its content, so that their number is bounded.
	entryBytes = 4096
)

// tree is a directory to which the entries of layers are applied. Every change goes through an os.Root, which confines
// it to the directory.
type tree struct {
	root *os.Root
	// read counts the bytes of the uncompressed archives, and written those that their entries take on disk. A sparse
	// file takes more on disk, and padding takes nothing.
	read, written budget
	// inLayer has the paths that the current layer has written, and their directories. Whiteouts spare them.
	inLayer map[string]bool
}

func openTree(dir string, maxBytes int64) (*tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &tree{root: root, read: budget{limit: maxBytes}, written: budget{limit: maxBytes}}, nil
}

func (t *tree) startLayer() { t.inLayer = map[string]bool{} }

// apply makes the change that an entry stands for.
func (t *tree) apply(header *tar.Header, data io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	if err := t.written.spend(entryBytes); err != nil {
		return err
	}
	name, err := t.resolve(header.Name)
	if err != nil {
		return err
	}
	if name == "." && header.Typeflag != tar.TypeDir {
		return errors.New("the root must be a directory")
	}
	dir, base := path.Dir(name), path.Base(name)
	if base == opaqueWhiteout {
		return t.hideChildren(dir)
	}
	if hidden, ok := strings.CutPrefix(base, whiteoutPrefix); ok {
		if hidden == "" || hidden == "." || hidden == ".." {
			return errors.New("the whiteout names no file")
		}
		return t.hide(path.Join(dir, hidden))
	}
	if err := t.ensureDirectory(dir); err != nil {
		return err
	}
	t.inLayer[name] = true
	return t.create(name, header, data)
}

// resolve returns an entry's path in the tree. It follows the links among its directories as a container would, for
// which the tree is /, but not a link that the path itself names.
func (t *tree) resolve(name string) (string, error) {
	dir, base := path.Split(path.Clean("/" + name))
	resolved, err := securejoin.SecureJoin(t.root.Name(), dir)
	if err != nil {
		return "", err
	}
	return filepath.Rel(t.root.Name(), filepath.Join(resolved, base))
}

// ensureDirectory creates the directories that an archive implies without listing them.
func (t *tree) ensureDirectory(name string) error {
	if name == "." || t.inLayer[name] && t.isDirectory(name) {
		return nil
	}
	if err := t.ensureDirectory(path.Dir(name)); err != nil {
		return err
	}
	t.inLayer[name] = true
	if t.isDirectory(name) {
		return nil
	}
	if err := t.written.spend(entryBytes); err != nil {
		return err
	}
	return t.createDirectory(name, 0o755)
}

func (t *tree) isDirectory(name string) bool {
	info, err := t.root.Lstat(name)
	return err == nil && info.IsDir()
}

// create puts an entry in the place of whatever has its name. Only a directory is merged with one that is there.
func (t *tree) create(name string, header *tar.Header, data io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		return t.createDirectory(name, header.FileInfo().Mode())
	}
	if err := t.root.RemoveAll(name); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		return t.createFile(name, header, data)
	case tar.TypeSymlink:
		return t.root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		target, err := t.resolve(header.Linkname)
		if err != nil {
			return err
		}
		return t.root.Link(target, name)
	}
	return nil // Devices and named pipes are left out.
}

// createDirectory gives the owner every right, so that later layers can be applied and the cache can be deleted.
func (t *tree) createDirectory(name string, mode fs.FileMode) error {
	if !t.isDirectory(name) {
		if err := t.root.RemoveAll(name); err != nil {
			return err
		}
		if err := t.root.Mkdir(name, 0o700); err != nil {
			return err
		}
	}
	return t.root.Chmod(name, mode&(fs.ModePerm|fs.ModeSticky)|0o700)
}

// createFile lets the owner read the file, and run it if anyone may. It drops the setuid and setgid bits.
func (t *tree) createFile(name string, header *tar.Header, data io.Reader) error {
	if err := t.written.spend(header.Size); err != nil {
		return err
	}
	mode := header.FileInfo().Mode().Perm() | 0o400
	if mode&0o111 != 0 {
		mode |= 0o100
	}
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, data)
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return t.root.Chtimes(name, header.ModTime, header.ModTime)
}

// hide removes what the lower layers have at a path.
func (t *tree) hide(name string) error {
	if t.inLayer[name] {
		return t.hideChildren(name)
	}
	if !t.isDirectory(path.Dir(name)) {
		return nil
	}
	return t.root.RemoveAll(name)
}

func (t *tree) hideChildren(dir string) error {
	if !t.isDirectory(dir) {
		return nil
	}
	file, err := t.root.Open(dir)
	if err != nil {
		return err
	}
	children, err := file.Readdirnames(0)
	closeQuietly(file)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := t.hide(path.Join(dir, child)); err != nil {
			return err
		}
	}
	return nil
}
