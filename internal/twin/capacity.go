package twin

import (
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// A twin needs about this much memory, and this much more for each pod.
const twinMemory, podMemory = 700 << 20, 300 << 10

// Fitting returns how many twins of a cluster may run at once: one to a core, in at most three quarters of the memory.
func Fitting(pods int) int {
	jobs := runtime.GOMAXPROCS(0)
	if memory, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)(); err == nil {
		jobs = min(jobs, int(memory/4*3/uint64(twinMemory+pods*podMemory)))
	}
	return max(1, jobs)
}
