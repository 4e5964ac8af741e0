// Package sandbox runs the real programs of a pod's containers, walled off from this machine. It needs Linux and
// bubblewrap, but no root. docs/sandbox.md says what the walls are.
//
// Each Pod has a helper: this same binary, started as "kubedry __sandbox" in new user, PID, mount and network
// namespaces. The helper lays out the pod's network and each container's files, runs bwrap, and watches the limits.
// It is the first process of its PID namespace, so the kernel kills all of the pod's processes when it ends, and it
// ends when its socket to the parent closes. The files whose names begin with "helper" run in it.
package sandbox

import (
	"cmp"
	"io"
	"net/netip"
	"os"
	"time"
)

// The limits that apply where none is given.
const (
	DefaultMemoryBytes = 2 << 30
	DefaultDiskBytes   = 512 << 20
	DefaultProcesses   = 1024
)

// The values of Exit.OverLimit.
const (
	OverMemory    = "memory"
	OverProcesses = "processes"
)

// helperArgument is the only argument of a process that is to be a pod's helper.
const helperArgument = "__sandbox"

// IsHelper reports whether this process was started to be a pod's helper. It must then call HelperMain.
func IsHelper() bool { return len(os.Args) == 2 && os.Args[1] == helperArgument }

// PodConfig is what a pod's containers share.
type PodConfig struct {
	Hostname string
	// IPs are the pod's own addresses. Those of IPv6 are left out where the kernel has no IPv6.
	IPs []netip.Addr
	// Dir is a private directory on the host. The pod keeps one empty directory in it until it is closed.
	Dir string
	// EmptyDirs are the names of the pod's emptyDir volumes.
	EmptyDirs []string
	// EmptyDirBytes is how much they may hold together. Zero means DefaultDiskBytes.
	EmptyDirBytes int64
}

// Container is a program to run, with its files.
type Container struct {
	// Root is the unpacked image. It is never written to: what the program writes is kept in memory.
	Root string
	// ReadOnlyRoot lets the program write only to its emptyDirs and to /dev/shm.
	ReadOnlyRoot bool
	// Command[0] is looked up inside the root, in the PATH of Env or else in the usual directories.
	Command []string
	// Env has entries of the form NAME=VALUE. Of two with one name, the later counts.
	Env []string
	// WorkingDir is made if it is missing.
	WorkingDir string
	// UID and GID are the program's user and group. All of the container's files belong to them.
	UID, GID int
	// Mounts may be in any order.
	Mounts []Mount
	Limits Limits
	// Output gets the standard output and the standard error. It may be nil.
	Output io.Writer `json:"-"`
}

// Mount puts either Source or EmptyDir at a path in a container.
type Mount struct {
	Path string
	// Source is a file or a directory of the host, which the program can only read. It sees a directory's changes.
	// If another Mount lies inside a directory, its mount point is made there, as the kubelet does, and must stay.
	Source string
	// EmptyDir is the name of one of the pod's emptyDirs.
	EmptyDir string
	// SubPath is the part of the EmptyDir to mount. It is made as a directory if it is missing.
	SubPath  string
	ReadOnly bool
}

// Limits are what one container may use. Zero means the default.
type Limits struct {
	// MemoryBytes limits the memory of all its processes, not counting mapped files. Above it they are killed.
	MemoryBytes int64
	// DiskBytes limits what it writes outside its emptyDirs. Above it, writes fail.
	DiskBytes int64
	// Processes limits its processes and threads. Above it they are killed.
	Processes int
}

func (l Limits) withDefaults() Limits {
	return Limits{
		MemoryBytes: cmp.Or(l.MemoryBytes, DefaultMemoryBytes),
		DiskBytes:   cmp.Or(l.DiskBytes, DefaultDiskBytes),
		Processes:   cmp.Or(l.Processes, DefaultProcesses),
	}
}

// Exit is how a container ended.
type Exit struct {
	// Code is the program's exit status, or 128 plus the signal that ended it. It is 128 if there is a StartError.
	Code int
	// OverLimit is OverMemory or OverProcesses if the container was killed for that.
	OverLimit string
	// StartError says why the program never ran, such as that there is no such executable.
	StartError string
}

// Activity is how busy a container is.
type Activity struct {
	// CPU is the time that all its processes have used. It never goes down.
	CPU time.Duration
	// Running is set if some thread is runnable or waits for a disk.
	Running bool
}
