package sandbox

import (
	"os"
	"time"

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
func watchLimits(proc procDir, limits Limits, ended <-chan struct{}) string {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var wasOverMemory bool
	for {
		select {
		case <-ended:
			return ""
		case <-ticker.C:
		}
		over := exceededLimit(proc, limits)
		// A child shares its parent's memory until it executes a program, so one count may be too high.
		if over == OverProcesses || (over == OverMemory && wasOverMemory) {
			return over
		}
		wasOverMemory = over == OverMemory
	}
}

func exceededLimit(proc procDir, limits Limits) string {
	processes := proc.processes()
	if len(processes) > limits.Processes {
		return OverProcesses
	}
	var allThreads int
	var allMemory int64
	for _, process := range processes {
		threads, memory := proc.usage(process)
		if memory == 0 { // its main thread has ended, and only the others still show its memory
			for _, thread := range proc.threads(process) {
				_, seenByThread := proc.usage(thread)
				memory = max(memory, seenByThread)
			}
		}
		allThreads += threads
		allMemory += memory
	}
	switch {
	case allThreads > limits.Processes:
		return OverProcesses
	case allMemory > limits.MemoryBytes:
		return OverMemory
	default:
		return ""
	}
}
