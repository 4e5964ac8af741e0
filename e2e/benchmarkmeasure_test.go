package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// This file measures the runs of programs for the benchmarks.

// measurement is a program's run. Its peak is the most memory that it and its descendants held at once, in MiB.
// Where there is no /proc, it is that of the largest of them.
type measurement struct {
	took   time.Duration
	peak   float64
	stdout []byte
}

// measure runs a program, which must succeed.
func measure(b *testing.B, program string, args ...string) measurement {
	return measureWithStatus(b, 0, program, args...)
}

// measureWithStatus runs a program, which must exit with a status.
func measureWithStatus(b *testing.B, status int, program string, args ...string) measurement {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	ended, sampled := make(chan struct{}), make(chan float64)
	go func() { sampled <- samplePeakMiB(cmd.Process.Pid, ended) }()
	_ = cmd.Wait() // the exit status tells the same
	took := time.Since(began)
	close(ended)
	peak := max(<-sampled, peakMiB(cmd.ProcessState))
	if cmd.ProcessState.ExitCode() != status {
		b.Fatalf("%s should exit with %d, and has %s: %.4000s%s", cmd, status, cmd.ProcessState, &stdout, &stderr)
	}
	return measurement{took, peak, stdout.Bytes()}
}

// samplePeakMiB adds up the resident memory of a process and its descendants, again and again until ended is closed,
// and returns the largest sum. Pages that they share, such as those of the program's file, count once for each.
func samplePeakMiB(pid int, ended <-chan struct{}) float64 {
	const samplesPerSearch = 10 // a search for descendants reads all of /proc, which would slow the program down
	root, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	ticker := time.NewTicker(25 * time.Millisecond)
	defer ticker.Stop()
	var tree []procfs.Proc
	for peak, sample := 0, 0; ; sample++ {
		if sample%samplesPerSearch == 0 {
			tree = append(descendantsOf(pid), root)
		}
		sum := 0
		for _, process := range tree {
			stat, _ := process.Stat() // one that has ended holds nothing
			sum += stat.ResidentMemory()
		}
		peak = max(peak, sum)
		select {
		case <-ended:
			return float64(peak >> 20)
		case <-ticker.C:
		}
	}
}

// peakMiB returns the peak of the largest among a process and those that it has waited for.
func peakMiB(ended *os.ProcessState) float64 {
	peak := ended.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" { // which alone counts in bytes
		peak <<= 10
	}
	return float64(peak >> 20)
}

// forgetOwnPeak gives this process's free memory back, and resets its peak. Linux starts a child's peak at its
// parent's, so the memory that generating a cluster took would otherwise count for each program that is measured.
func forgetOwnPeak(b *testing.B) {
	debug.FreeOSMemory()
	if runtime.GOOS != "linux" {
		return
	}
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Fatal(err)
	}
}

func decoded[T any](b *testing.B, m measurement) (value T) {
	if err := json.Unmarshal(m.stdout, &value); err != nil {
		b.Fatal(err)
	}
	return value
}

// figures runs once for each iteration of the benchmark, and reports the mean of its figures by unit.
func figures(b *testing.B, once func() map[string]float64) {
	sums := map[string]float64{}
	for b.Loop() {
		for unit, value := range once() {
			sums[unit] += value
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, sum := range sums {
		b.ReportMetric(sum/float64(b.N), unit)
	}
}

func isolate(b *testing.B) {
	b.Setenv("KUBEDRY_OFFLINE", "1")
	b.Setenv("KUBEDRY_HOME", b.TempDir())
}
