package sandbox

import (
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// watchInterval is how often a container's memory and processes are counted.
const watchInterval = 25 * time.Millisecond

// maxOpenFiles bounds the kernel's memory that a process holds in pipes and sockets.
const maxOpenFiles = 65536

// setKernelLimits sets the limits that the kernel can enforce with no cgroup. None is for memory: Go and the JVM
// reserve far more of it than they use.
func setKernelLimits(pid int, limits Limits) error {
	for resource, value := range map[int]uint64{
		// This stops a burst between two counts. It is above the limit so that watchLimits can name the cause.
		// The kernel does not apply it if kubedry runs as root.
		unix.RLIMIT_NPROC:  2 * uint64(limits.Processes),
		unix.RLIMIT_NOFILE: maxOpenFiles,
		// Unlike 0, the value 1 also keeps a core dump from the host's crash handler (fs/coredump.c).
		unix.RLIMIT_CORE: 1,
	} {
		var current unix.Rlimit
		if err := unix.Prlimit(pid, resource, nil, &current); err != nil {
			return err
		}
		value = min(value, current.Max)
		if err := unix.Prlimit(pid, resource, &unix.Rlimit{Cur: value, Max: value}, nil); err != nil {
			return err
		}
	}
	return nil
}

// volunteerForOOMKill has the kernel kill the helper's containers, or the helper, before anything else if the host
// runs out of memory.
func volunteerForOOMKill() error { return os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) }

// watchLimits returns the limit that a container has gone over, or "" once ended is closed.
func watchLimits(procDir string, limits Limits, ended <-chan struct{}) string {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var wasOverMemory bool
	for {
		select {
		case <-ended:
			return ""
		case <-ticker.C:
		}
		over := exceededLimit(procDir, limits)
		// A child shares its parent's memory until it executes a program, so one count may be too high.
		if over == OverProcesses || (over == OverMemory && wasOverMemory) {
			return over
		}
		wasOverMemory = over == OverMemory
	}
}

func exceededLimit(procDir string, limits Limits) string {
	proc, processes := listProcesses(procDir)
	if len(processes) > limits.Processes {
		return OverProcesses
	}
	var threads int
	var memory int64
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil {
			threads += stat.NumThreads
		}
		memory += memoryOf(proc, process)
	}
	switch {
	case threads > limits.Processes:
		return OverProcesses
	case memory > limits.MemoryBytes:
		return OverMemory
	default:
		return ""
	}
}

// memoryOf returns the memory of a process that the kernel cannot just drop. It asks the first thread that still has
// memory, since a process can go on without its main thread.
func memoryOf(proc procfs.FS, process procfs.Proc) int64 {
	threads, _ := proc.AllThreads(process.PID)
	for _, thread := range threads {
		if status, err := thread.NewStatus(); err == nil && status.VmSize > 0 {
			return int64(status.RssAnon + status.RssShmem + status.VmSwap + status.VmPTE)
		}
	}
	return 0
}
