package sandbox

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// defaultPath is the PATH of a container that has none.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// The descriptors that bwrap inherits. It closes them all before the program runs.
const (
	optionsDescriptor = "3"
	seccompDescriptor = "4"
	statusDescriptor  = "5"
	blockDescriptor   = "6"
)

// hiddenInProc are the entries of /proc that all may read, but that tell of the user's keys or of the host's hardware.
var hiddenInProc = []string{"keys", "key-users", "acpi", "asound", "scsi", "tty"}

// bwrapStatus is a line that bwrap writes to --json-status-fd.
type bwrapStatus struct {
	// ChildPID is in the first line.
	ChildPID int `json:"child-pid"`
	// ExitCode is in the last line, which is written only if the program was executed.
	ExitCode *int `json:"exit-code"`
}

// startBwrap starts bwrap, which holds back the program until something is written to block.
func (h *helper) startBwrap(c *Container, root string, output *os.File) (_ *runningContainer, block *os.File, _ error) {
	// The options are in a file, which keeps the container's environment out of the host's process list.
	options, optionsErr := memoryFile([]byte(strings.Join(h.bwrapOptions(c, root), "\x00") + "\x00"))
	filter, filterErr := seccompFile()
	statusPipe, statusWriter, statusErr := os.Pipe()
	block, blockReader, blockErr := socketPair()
	inherited := []*os.File{options, filter, statusWriter, blockReader}
	defer closeFiles(inherited...)

	bwrap := &exec.Cmd{
		Path:   h.Bwrap,
		Args:   append([]string{"bwrap", "--args", optionsDescriptor, "--"}, c.Command...),
		Env:    []string{},
		Stdout: output, Stderr: output,
		ExtraFiles: inherited,
	}
	err := errors.Join(optionsErr, filterErr, statusErr, blockErr)
	if err == nil {
		err = bwrap.Start()
	}
	if err != nil {
		closeFiles(statusPipe, block)
		return nil, nil, err
	}
	return &runningContainer{bwrap: bwrap, statusPipe: statusPipe, status: json.NewDecoder(statusPipe)}, block, nil
}

func (h *helper) bwrapOptions(c *Container, root string) []string {
	options := []string{
		"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
		"--as-pid-1", "--new-session", "--cap-drop", "ALL",
		"--uid", strconv.Itoa(c.UID), "--gid", strconv.Itoa(c.GID), "--hostname", h.Pod.Hostname,
		"--seccomp", seccompDescriptor, "--json-status-fd", statusDescriptor, "--block-fd", blockDescriptor,
		"--dev-bind", root, "/",
		"--chdir", path.Join("/", c.WorkingDir),
		"--setenv", "PATH", defaultPath,
	}
	for _, entry := range c.Env {
		name, value, _ := strings.Cut(entry, "=")
		options = append(options, "--setenv", name, value)
	}
	return append(options, procOptions()...)
}

// procOptions mount a /proc in which root's user ID is worth no more than another. The kernel lets that ID write to
// its settings and read some files even with no capability, and a container has that ID if kubedry runs as root.
func procOptions() []string {
	options := []string{"--proc", "/proc"}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue // a process that has ended
		}
		onlyForRoot := info.Mode().Perm()&0o004 == 0
		if !onlyForRoot && !slices.Contains(hiddenInProc, entry.Name()) {
			continue
		}
		if path := "/proc/" + entry.Name(); entry.IsDir() {
			options = append(options, "--tmpfs", path, "--remount-ro", path)
		} else {
			options = append(options, "--dev-bind", os.DevNull, path)
		}
	}
	return append(options, "--remount-ro", "/proc")
}

func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("bwrap", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "bwrap")
	if _, err := file.WriteAt(content, 0); err != nil {
		closeFiles(file)
		return nil, err
	}
	return file, nil
}
