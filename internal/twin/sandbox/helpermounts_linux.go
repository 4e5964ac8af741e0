package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"
)

// mountAll mounts outer paths before inner ones, and makes them read-only when all mount points have been made.
// writableSource is the only Source that stays writable.
func (h *helper) mountAll(root string, mounts []Mount, writableSource string) error {
	depths := map[string]int{}
	for _, m := range mounts {
		resolved, err := securejoin.SecureJoin(root, m.Path)
		if err != nil {
			return fmt.Errorf("mounting %s: %w", m.Path, withoutPath(err))
		}
		if resolved == root {
			return fmt.Errorf("mounting %s: that is the container's root", m.Path)
		}
		depths[m.Path] = strings.Count(resolved, "/")
	}
	slices.SortStableFunc(mounts, func(a, b Mount) int { return cmp.Compare(depths[a.Path], depths[b.Path]) })

	var readOnly []*os.File
	for _, m := range mounts {
		mounted, err := h.mount(root, m)
		if err != nil {
			return fmt.Errorf("mounting %s: %w", m.Path, err)
		}
		defer closeFiles(mounted)
		if m.ReadOnly || (m.Source != "" && m.Source != writableSource) {
			readOnly = append(readOnly, mounted)
		}
	}
	for _, mounted := range readOnly {
		if err := makeReadOnly(int(mounted.Fd()), ""); err != nil {
			return err
		}
	}
	return nil
}

// mount makes one mount, and returns it. It works on descriptors, since a container that runs can change the paths in
// an emptyDir at any moment.
func (h *helper) mount(root string, m Mount) (*os.File, error) {
	source, err := h.openSource(m)
	if err != nil {
		return nil, err
	}
	defer closeFiles(source)
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	target, err := openInside(root, m.Path, info.IsDir())
	if err != nil {
		return nil, err
	}
	defer closeFiles(target)
	if targetInfo, err := target.Stat(); err == nil && targetInfo.IsDir() != info.IsDir() {
		return nil, errors.New("a file cannot be mounted on a directory, nor a directory on a file")
	}

	fd, err := unix.OpenTree(int(source.Fd()), "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return nil, os.NewSyscallError("open_tree", err)
	}
	mounted := os.NewFile(uintptr(fd), m.Path)
	const byDescriptors = unix.MOVE_MOUNT_F_EMPTY_PATH | unix.MOVE_MOUNT_T_EMPTY_PATH
	if err := unix.MoveMount(fd, "", int(target.Fd()), "", byDescriptors); err != nil {
		closeFiles(mounted)
		return nil, os.NewSyscallError("move_mount", err)
	}
	return mounted, nil
}

func (h *helper) openSource(m Mount) (*os.File, error) {
	if m.Source != "" {
		return os.OpenFile(m.Source, unix.O_PATH, 0)
	}
	dir, found := h.emptyDirs[m.EmptyDir]
	if !found {
		return nil, fmt.Errorf("the pod has no emptyDir %q", m.EmptyDir)
	}
	return openInside(dir, m.SubPath, true)
}

// openInside opens path as if dir were the root, so that no symlink leads out of it. If nothing is there, it makes a
// directory or an empty file.
func openInside(dir, path string, makeDirectory bool) (*os.File, error) {
	resolved, err := securejoin.SecureJoin(dir, path)
	if err != nil {
		return nil, withoutPath(err)
	}
	name := "." + strings.TrimPrefix(resolved, dir)
	root, err := os.OpenRoot(dir) // this holds even if a symlink has appeared since the path was resolved
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // it is a directory
	if file, err := root.OpenFile(name, unix.O_PATH, 0); !errors.Is(err, fs.ErrNotExist) {
		return file, withoutPath(err)
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return nil, withoutPath(err)
	}
	if makeDirectory {
		err = root.MkdirAll(name, 0o755)
	} else {
		var file *os.File
		file, err = root.OpenFile(name, os.O_CREATE|os.O_EXCL, 0o644)
		closeFiles(file)
	}
	if err != nil {
		return nil, withoutPath(err)
	}
	return root.OpenFile(name, unix.O_PATH, 0)
}

// withoutPath drops the helper's own path from an error, since that means nothing to the user.
func withoutPath(err error) error { return cmp.Or(errors.Unwrap(err), err) }
