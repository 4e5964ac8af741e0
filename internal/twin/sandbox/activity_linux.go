package sandbox

import (
	"time"

	"github.com/prometheus/procfs"
)

// clockTick is the unit of the times in /proc/PID/stat.
const clockTick = 10 * time.Millisecond

// activityMeter adds up a container's CPU time. A thread that ends takes its time out of /proc, so only rises count.
type activityMeter struct {
	used, lastTotal time.Duration
}

// read looks at the container's /proc. It passes over processes that end meanwhile.
func (m *activityMeter) read(procDir string) Activity {
	proc, processes := listProcesses(procDir)
	var total time.Duration
	var running bool
	for _, process := range processes {
		threads, _ := proc.AllThreads(process.PID)
		for _, thread := range threads {
			stat, err := thread.Stat()
			if err != nil {
				continue
			}
			running = running || stat.State == "R" || stat.State == "D"
			total += cpuTime(thread, stat)
			if thread.PID == process.PID {
				total += time.Duration(stat.CUTime+stat.CSTime) * clockTick // of the children that have ended
			}
		}
	}
	m.used += max(0, total-m.lastTotal)
	m.lastTotal = total
	return Activity{CPU: m.used, Running: running}
}

// cpuTime is exact if the kernel keeps the scheduler's statistics, and otherwise in clock ticks.
func cpuTime(thread procfs.Proc, stat procfs.ProcStat) time.Duration {
	if schedstat, err := thread.Schedstat(); err == nil && schedstat.RunningNanoseconds > 0 {
		return time.Duration(schedstat.RunningNanoseconds)
	}
	return time.Duration(stat.UTime+stat.STime) * clockTick
}

// listProcesses returns the processes in a container's /proc. A container that has ended has none.
func listProcesses(procDir string) (procfs.FS, procfs.Procs) {
	proc, err := procfs.NewFS(procDir)
	if err != nil {
		return proc, nil
	}
	processes, _ := proc.AllProcs()
	return proc, processes
}
