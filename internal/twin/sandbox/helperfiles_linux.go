package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// bytesPerFile limits the number of files in a tmpfs, since empty ones take memory too.
const bytesPerFile = 4096

var (
	devices     = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}
	deviceLinks = map[string]string{
		"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	}
)

// mountOwnProc parts the helper's mounts from the host's, and gives it the /proc of its own PID namespace.
func mountOwnProc() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("changing mounts: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	return nil
}

// setUpFiles makes the pod's emptyDirs, and protects the host's files that a container can get hold of.
func (h *helper) setUpFiles() error {
	// A container gets /dev/null as its input, and can reach bwrap by having /proc/self/exe as its command.
	// If kubedry runs as root, or bwrap is the user's own, the container is their owner and could change them.
	for _, path := range []string{os.DevNull, h.Bwrap} {
		if err := unix.Mount(path, path, "", unix.MS_BIND, ""); err != nil {
			return &fs.PathError{Op: "mount", Path: path, Err: err}
		}
		if err := makeReadOnly(unix.AT_FDCWD, path); err != nil {
			return fmt.Errorf("%w; a sandbox needs %s", err, requirements)
		}
	}

	// The emptyDirs have a tmpfs of their own, so that containers can still be started when they are full.
	volumes := filepath.Join(h.Pod.Dir, "volumes")
	if err := mountTmpfs(h.Pod.Dir, DefaultDiskBytes); err != nil {
		return err
	}
	if err := os.Mkdir(volumes, 0o700); err != nil {
		return err
	}
	if err := mountTmpfs(volumes, h.Pod.EmptyDirBytes); err != nil {
		return err
	}
	unix.Umask(0)
	defer unix.Umask(0o022) // the containers inherit this
	h.emptyDirs = map[string]string{}
	for i, name := range h.Pod.EmptyDirs {
		h.emptyDirs[name] = filepath.Join(volumes, fmt.Sprint(i))
		if err := os.Mkdir(h.emptyDirs[name], 0o777); err != nil {
			return err
		}
	}
	return nil
}

func mountTmpfs(dir string, size int64) error {
	options := fmt.Sprintf("size=%d,nr_inodes=%d,mode=0755", size, 1024+size/bytesPerFile)
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("mounting a tmpfs: %w", err)
	}
	return nil
}

// makeReadOnly changes the mount at path, or the mount that dirfd is if path is empty. It leaves the mounts below it.
func makeReadOnly(dirfd int, path string) error {
	attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID}
	return os.NewSyscallError("mount_setattr", unix.MountSetattr(dirfd, path, unix.AT_EMPTY_PATH, &attributes))
}

// assembleRoot mounts all of a container's files but /proc below dir, and returns the path of its root.
func (h *helper) assembleRoot(c *Container, dir string) (string, error) {
	if err := mountTmpfs(dir, c.Limits.DiskBytes); err != nil {
		return "", err
	}
	root, err := mountImage(c.Root, dir)
	if err != nil {
		return "", err
	}
	mounts, err := deviceMounts(dir)
	if err != nil {
		return "", err
	}
	if err := h.mountAll(root, append(mounts, c.Mounts...), filepath.Join(dir, "dev")); err != nil {
		return "", err
	}
	workingDir, err := openInside(root, c.WorkingDir, true)
	if err != nil {
		return "", fmt.Errorf("making the working directory: %w", err)
	}
	closeFiles(workingDir)
	if c.ReadOnlyRoot {
		return root, makeReadOnly(unix.AT_FDCWD, root)
	}
	return root, nil
}

// mountImage mounts an overlay that shows the image, and keeps all changes in dir.
func mountImage(imageDir, dir string) (root string, err error) {
	// Where the image has a file or a symlink, a directory of the upper layer hides it.
	for _, name := range []string{"root", "work", "upper/proc", "upper/dev", "upper/tmp"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, name), 0o755))
	}
	if err := errors.Join(err, os.Chmod(filepath.Join(dir, "upper/tmp"), fs.ModeSticky|0o777)); err != nil {
		return "", err
	}
	// The layers are named by descriptors, since a comma or a colon in a path would be read as syntax.
	image, imageErr := os.Open(imageDir)
	scratch, scratchErr := os.Open(dir)
	defer closeFiles(image, scratch)
	if err := errors.Join(imageErr, scratchErr); err != nil {
		return "", err
	}
	root = filepath.Join(dir, "root")
	options := fmt.Sprintf("userxattr,lowerdir=%s,upperdir=%[2]s/upper,workdir=%[2]s/work",
		pathOf(image), pathOf(scratch))
	if err := unix.Mount("overlay", root, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return "", fmt.Errorf("mounting the image with overlayfs: %w", err)
	}
	return root, nil
}

// deviceMounts makes a minimal /dev in dir, and returns the mounts that put it in a container.
func deviceMounts(dir string) ([]Mount, error) {
	dev := filepath.Join(dir, "dev")
	shm := filepath.Join(dev, "shm")
	err := errors.Join(os.MkdirAll(shm, 0o755), os.Chmod(shm, fs.ModeSticky|0o777))
	for name, target := range deviceLinks {
		err = errors.Join(err, os.Symlink(target, filepath.Join(dev, name)))
	}
	mounts := []Mount{{Path: "/dev", Source: dev}}
	for _, device := range devices {
		mounts = append(mounts, Mount{Path: device, Source: device})
	}
	return mounts, err
}

// pathOf returns a path that leads to an open file, for as long as it is open.
func pathOf(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }
