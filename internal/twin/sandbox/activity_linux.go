package sandbox

import (
	"cmp"
	"time"
)

// clockTick is the unit of the times in a stat file.
const clockTick = 10 * time.Millisecond

// activityMeter adds up a container's CPU time. A thread that ends takes its time out of /proc, so only rises count.
type activityMeter struct {
	used, lastTotal time.Duration
}

func (m *activityMeter) read(proc procDir) Activity {
	var total time.Duration
	var running bool
	for _, process := range proc.processes() {
		for i, thread := range proc.threads(process) {
			stat := proc.stat(thread)
			running = running || stat.state == "R" || stat.state == "D"
			// Some kernels do not keep the scheduler's statistics, which are exact.
			exact := time.Duration(firstNumber(proc.read(thread + "/schedstat")))
			total += cmp.Or(exact, time.Duration(stat.ticks)*clockTick)
			if i == 0 {
				total += time.Duration(stat.childTicks) * clockTick
			}
		}
	}
	m.used += max(0, total-m.lastTotal)
	m.lastTotal = total
	return Activity{CPU: m.used, Running: running}
}
