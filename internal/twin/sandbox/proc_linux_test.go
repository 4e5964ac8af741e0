package sandbox

import (
	"os"
	"testing"
	"time"
)

func newProcDir(t *testing.T, contents files) procDir {
	t.Helper()
	dir, err := os.Open(newDir(t, contents))
	must(t, err)
	t.Cleanup(func() { closeFiles(dir) })
	return procDir(dir.Fd())
}

func TestActivityWithAndWithoutSchedstat(t *testing.T) {
	const stat = "1 (a) R (b) S 0 1 1 0 -1 0 0 0 0 0 1 2 30 40 20 0"
	var meter activityMeter
	for _, test := range []struct {
		proc files
		want time.Duration
	}{
		{files{"1/task/1/stat": stat}, 730 * time.Millisecond},
		{files{"1/task/1/stat": stat, "1/task/1/schedstat": "31000007 5 6\n"}, 731*time.Millisecond + 7},
		{files{"1/task/1/stat": ""}, 731*time.Millisecond + 7},
	} {
		if got := meter.read(newProcDir(t, test.proc)); got != (Activity{CPU: test.want}) {
			t.Errorf("%v: got %+v, want %v and not running", test.proc, got, test.want)
		}
	}
}

func TestMemoryCountsWithoutTheMainThread(t *testing.T) {
	const ended = "Threads:\t2\n"
	proc := newProcDir(t, files{
		"1/status":        ended,
		"1/task/1/status": ended,
		"1/task/2/status": "RssAnon:\t    3 kB\nRssFile:\t  100 kB\nRssShmem:\t    1 kB\nThreads:\t2\n",
	})
	for limits, want := range map[Limits]string{
		{MemoryBytes: 4096, Processes: 2}: "",
		{MemoryBytes: 4095, Processes: 2}: OverMemory,
		{MemoryBytes: 4096, Processes: 1}: OverProcesses,
	} {
		if got := exceededLimit(proc, limits); got != want {
			t.Errorf("%+v: got %q, want %q", limits, got, want)
		}
	}
}
